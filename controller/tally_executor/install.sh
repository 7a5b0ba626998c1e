# The init container: puts a shell and the wrapper where the step's own image can reach them. Then it becomes
# COMMAND, if there is one. A FILE may be named again, for a text that is too long for one argument.
#
#   install.sh BUSYBOX DIR [FILE TEXT]... -- [COMMAND...]

dir=$2
"$1" cp "$1" "$dir/busybox" || exit
shift 2
while [ "$1" != -- ]; do
  printf %s "$2" >>"$dir/$1" || exit
  shift 2
done
shift
exec "$@"
