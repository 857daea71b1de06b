# Controls the ledger on this node: `promote EPOCH`, `demote` or `kill`.
# It is on the failover path, and a shell starts far sooner than Node does.

cd "$UNDERSTUDY_RUN_DIR" || exit 2
# Just after a boot, the ledger is still starting.
until [ -s ledgerd.pid ] && read -r pid <ledgerd.pid; do sleep 0.01; done

if [ "$1" = kill ]; then
  # The pid may be another program's by now.
  ps -o args= -p "$pid" | grep -q ledgerd.js && kill -s KILL "$pid" || exit 2
  exit 0
fi

request="$$ $*"
echo "$request" >ledgerd.new && mv ledgerd.new ledgerd.request || exit 2
while kill -0 "$pid" 2>/dev/null; do
  read -r obeyed <ledgerd.obeyed && [ "$obeyed" = "$request" ] && exit 0
  sleep 0.01
done

# A ledger that is not running is no active, so it needs no demotion.
[ "$1" = demote ] && exit 0
echo 'the ledger is not running' >&2
exit 1
