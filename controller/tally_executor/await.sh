# How one container learns that another's command has ended, even by SIGKILL: it reads a pipe that the other
# holds open. Expects $bb, $dir and $own.

# await NAME PATIENCE: succeeds if the command of container NAME did.
#
# A container that fails to start runs nothing, and one whose image is still being pulled must be waited for.
# The kubelet tells them apart for us: it makes DIR/NAME.starting, a subPath, just before it creates NAME.
# PATIENCE applies if that has happened already. Counted in 0.1 s.
await() {
  patience=1200
  [ -d "$dir/$1.starting" ] && patience=$2
  until [ -p "$dir/$1.running" ]; do
    if [ -e "$own.interrupted" ] || [ -e "$dir/stopped" ]; then
      patience=$((patience > 10 ? 10 : patience - 1))
    elif [ -d "$dir/$1.starting" ]; then
      patience=$((patience - 1))
    fi
    [ "$patience" -gt 0 ] || return
    "$bb" usleep 100000
  done
  # Opening a pipe to read blocks while it has no writer, so be one for a moment.
  "$bb" cat 3<>"$dir/$1.running" <"$dir/$1.running" 3>&- >/dev/null
  "$bb" grep -qsx 0 "$dir/$1.code"
}
