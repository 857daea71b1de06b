#!/usr/bin/env bash
# Installs cfn-lint or moto unless it is there, and prints the path of a Python that can import it.
#
# Compiled libraries come from Debian, at the versions of its release. The tools, and whatever Debian has too old, come
# from conda-forge as pure Python. So the same files serve Arm and x86, and no solver is asked to choose.
set -euo pipefail

fail() {
  echo "$0: $1" >&2
  exit 1
}

tool=${1-}
sdk=(boto3=1.43.107=pyhd8ed1ab_0 botocore=1.43.107=pyhd8ed1ab_0 s3transfer=0.19.2=pyhd8ed1ab_0)
case $tool in
  cfn-lint)
    module=cfnlint.runner
    debian=(python3-{jsonpatch,jsonschema,networkx,pydantic,regex,sympy,yaml})
    conda=(cfn-lint=1.47.1=pyhd8ed1ab_0 aws-sam-translator=1.106.0=pyhd8ed1ab_0)
    ;;
  moto)
    module=moto.server
    debian=(python3-{cryptography,flask,flask-cors,pyparsing,requests,responses,xmltodict,yaml})
    conda=(moto=5.1.22=pyhd8ed1ab_0)
    ;;
  *) fail 'name one tool: cfn-lint or moto.' ;;
esac
debian+=(python3-{dateutil,jmespath,urllib3})
conda+=("${sdk[@]}" typing_extensions=4.16.0=pyhcf101f3_0)

command -v dpkg-query >/dev/null || fail "$tool is installed with Debian's packages, and this is not Debian."

cache=${XDG_CACHE_HOME:-~/.cache}/understudy
directory=$cache/$tool-$(sha256sum <"$0" | cut -c 1-12)
mkdir -p "$cache"
exec 9>"$cache/python-tools.lock"
flock 9

if [ ! -d "$directory" ] && ! command -v micromamba >/dev/null; then
  fail "$tool comes from conda-forge, and micromamba is not on the PATH. Install micromamba, and try again."
fi

missing=()
for package in "${debian[@]}"; do
  [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) = *'ok installed' ]] || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
  [ "$EUID" -eq 0 ] || fail "$tool needs some of Debian's packages. As root, run: apt-get install ${missing[*]}"
  apt=(apt-get -q -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update >&2
  DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
fi

if [ ! -d "$directory" ]; then
  partial=$(mktemp -d "$directory.partial-XXXXXX")
  trap 'rm -rf "$partial"' EXIT
  echo @EXPLICIT >"$partial/files.txt"
  for package in "${conda[@]}"; do
    found=$(micromamba search --json --override-channels -c conda-forge "$package") ||
      fail "conda-forge could not be searched for $package: $found"
    url=$(node -p 'JSON.parse(fs.readFileSync(0)).result.pkgs[0]?.url ?? ""' <<<"$found")
    [ -n "$url" ] || fail "conda-forge does not offer $package."
    echo "$url" >>"$partial/files.txt"
  done
  # Where it finds no Python, micromamba puts the modules at the top of the folder.
  micromamba create -y -q -p "$partial/modules" -f "$partial/files.txt" >&2
  # Only Debian's own Python sees Debian's packages, and another may come first on the PATH.
  install /dev/stdin "$partial/python" <<'END'
#!/bin/sh
PYTHONPATH=${0%/*}/modules exec /usr/bin/python3 -s "$@"
END
  "$partial/python" -c "import $module" || fail "$tool does not load. It needs Debian 12's Python or a later one."
  mv "$partial" "$directory"
fi

echo "$directory/python"
