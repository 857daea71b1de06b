"""Serves moto on a TCP port for the product, and on a Unix socket for the tests, which are outside its namespace."""

import logging
import sys
from threading import Thread

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

port, path = sys.argv[1:]
logging.getLogger("werkzeug").setLevel(logging.ERROR)
moto = DomainDispatcherApplication(create_backend_app)
# moto loads a service at its first call, which would take longer than a watcher waits.
for service in ("dynamodb", "ec2", "route53", "sns", "ssm"):
    moto.app_instances[service] = create_backend_app(service)

# moto's bytecode is worth keeping, but that of the bridges would land in the checkout.
sys.dont_write_bytecode = True
from bridges import one_at_a_time

application = one_at_a_time(moto)

Thread(target=make_server("127.0.0.1", int(port), application, threaded=True).serve_forever).start()
make_server(f"unix://{path}", 0, application, threaded=True).serve_forever()
