# What the wrapper does in a pod with several containers: a containerSet, or a step with sidecars.
# A container's role calls these. It follows await.sh, in one text.

# Waits in the background, where it does not hold up the wrapper's traps.
outwait() {
  for other; do
    await "$other" 1200 8>&- 9>&- &
    outlast $!
  done
}

follow() {
  for dependency; do
    outwait "$dependency"
    code=
    read -r code 2>/dev/null <"$dir/$dependency.code"
    [ "$code" = 0 ] || refuse "dependency \"$dependency\" exited with non-zero code: ${code:-137}" || return
  done
}

# obey GRACE: stops the command, as the kubelet would, when the helper says so.
obey() {
  "$bb" mkfifo -m 666 "$dir/stop" 2>/dev/null
  {
    [ -e "$dir/stopped" ] || read -r rest
    forward TERM
    "$bb" sleep "$1"
    forward KILL
  } 0<>"$dir/stop" >/dev/null 2>&1 4>&- 5>&- 8>&- 9>&- &
  errand=$!
}

# retry ATTEMPTS PAUSE: succeeds if the command is to run again. A stop cuts the pause short.
retry() {
  [ $((tried += 1)) -lt "$1" ] && (become "$bb" sleep "$2") && [ ! -e "$own.interrupted" ]
}
tried=0
