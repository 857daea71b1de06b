# shellcheck shell=sh
#
# Livy will not start until Spark has told it its version. There is no Spark here, so no session can be run.

if [ "$1" != --version ]; then
  echo 'This stand-in for spark-submit knows only --version.' >&2
  exit 1
fi
echo 'version 2.4.8'
echo 'Using Scala version 2.11.12, Java'
