# The helper container: waits for the step's commands to end, and stops the other containers. Then it runs
# COMMAND, or else prints a report that may not fit in a termination message. It needs no permission.
#
#   relay.sh BUSYBOX DIR "STEP..." STOPPABLE PROGRESS [COMMAND...]
#
# It follows await.sh, in one text.

bb=$1 dir=$2 own=$2/relay steps=$3 stoppable=$4 progress=$5 follower= watchers=
shift 5

# When the pod is stopped, a command that is running still has its grace period in which to write outputs.
trap 'true >"$own.interrupted"' TERM INT

# Each container that may be stopped is waiting to read one line. See `obey` in company.sh.
"$bb" mkfifo -m 666 "$dir/stop" 2>/dev/null
exec 7<>"$dir/stop"
stop() {
  true >"$dir/stopped"
  "$bb" seq "$stoppable" >&7
}

follow_progress() {
  shown=
  while "$bb" sleep 2 >/dev/null; do
    [ -f "$dir/progress" ] || continue
    line=$("$bb" tail -c 99 "$dir/progress" | "$bb" grep -Ex '[0-9]+/[0-9]+' | "$bb" tail -n 1)
    [ "$line" ] && [ "$line" != "$shown" ] && echo "progress $line" && shown=$line
  done
}
if [ "$progress" = true ]; then
  follow_progress 2>/dev/null &
  follower=$!
fi

# The kubelet starts containers in order and this one last, so one that is starting already has had its turn.
for step in $steps; do
  { await "$step" 80 || stop; } &
  watchers="$watchers $!"
done
for watcher in $watchers; do
  while kill -0 "$watcher"; do wait "$watcher"; done 2>/dev/null
done
trap '' TERM INT
stop
[ "$follower" ] && kill -KILL "$follower"

exec </dev/null
[ -p "$dir/main.alive" ] && exec 3<>"$dir/main.alive" <"$dir/main.alive" 3>&-
if [ $# -gt 0 ]; then
  "$@"
  status=$?
  # So that main does not wait for a command that failed to start.
  true >"$dir/listening"
  exit $status
fi
"$bb" cat >/dev/null

# The kubelet shares 12 KiB of messages among a pod's containers, injected ones too. 600 bytes fit beside 16 of
# them. Lines are long because runtimes have been seen to lose the end of a burst of short ones.
if [ -f "$dir/main.report" ] && [ "$("$bb" stat -c %s "$dir/main.report")" -gt 600 ]; then
  "$bb" fold -b -w 8000 "$dir/main.report"
  echo
fi
exit 0
