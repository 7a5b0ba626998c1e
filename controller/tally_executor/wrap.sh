# The first process of a container: runs its command as if it were not here. In `main`, it then reports.
#
#   DIR/wrap.sh MESSAGE_FILE CAPTURE_STDOUT CONTAINER COUNT [NAME PATH]{COUNT} COMMAND...
#
# The image may hold nothing but the command, so every tool comes from DIR/busybox, and only DIR is written to.
# The report's format is described where it is read, in tally_controller/engine/podspec/report.py.

dir=${0%/*} message=$1 capture=$2 container=$3 count=$4
bb=$dir/busybox own=$dir/$container room=4194304 stall=120 log= tail= tees= cats= errand= refused=
shift 4

# A container that has more to do than run its command once has a role, which replaces some of these.
before() { true; }
again() { false; }
after() { true; }
at_last() { true; }
[ -f "$own.role" ] && . "$own.role"

refuse() {
  printf '%s\n' "$1" | "$bb" tee "$message" >&2
  false
}

# Signals go to the command's whole process group, so that they also reach what a script is waiting for.
# `become` writes its pid and then looks for the mark; this does the reverse. So a stop is never missed.
forward() {
  case $1 in HUP | INT | QUIT | TERM) true >"$own.interrupted" ;; esac
  read -r pid <"$own.pid" && { kill "-$1" "-$pid" || kill "-$1" "$pid"; }
} 2>/dev/null

become() {
  read -r pid rest </proc/self/stat
  echo "$pid" >"$own.pid"
  [ -e "$own.interrupted" ] && exit 143
  exec "$@"
}

# Sets $program. Left to itself, busybox would run its own `echo` or `sh` in place of the image's.
locate() {
  program=$1
  case $1 in */*) return ;; esac
  rest=$PATH:
  while [ "$rest" ]; do
    program=${rest%%:*} rest=${rest#*:}
    program=${program:-.}/$1
    [ -f "$program" ] && [ -x "$program" ] && return
  done
  printf 'tallyflow: %s: command not found in PATH\n' "$1" >&2
  exit 127
}

# Becomes the command. A shell drops variables named like `a.b` and overwrites others, so each that differs from
# what the container was given is put back. The rest stay out of the arguments, which a node's audit log may keep.
launch() {
  shift $((2 * count))
  locate "$1"
  shift
  set -- "$bb" setsid -- "$program" "$@"
  while IFS= read -r -d '' entry; do
    name=${entry%%=*}
    case $name in
      '' | [0-9]* | *[!A-Za-z0-9_]* | entry | name | pid | rest | PATH | PWD | OLDPWD | SHLVL | _) ;;
      *) eval "[ \"\$entry\" = \"$name=\$$name\" ]" && continue ;;
    esac
    set -- "$entry" "$@"
  done </proc/$$/environ
  become "$bb" env -u PATH -u PWD -u OLDPWD -u SHLVL -u _ -- "$@"
}

# `wait` returns early for each signal. While it waits, it also reaps the orphans that a first process inherits.
outlast() {
  while kill -0 "$1"; do wait "$1"; done
} 2>/dev/null

# Whether all that was written so far has passed through `tee`. Each pipe is looked at after the one that feeds it.
drained() {
  for pipe in stdout stderr stdout.on stderr.on tee; do
    read -r -t 0 <>"$own.$pipe" && return 1
  done
  for reader in $tees; do
    "$bb" grep -qs '^State:.[RD]' "/proc/$reader/status" && return 1
  done
  true
}

# A process left in the background may hold stdout open for ever. It gets a second, and then it is killed. If it
# has left the group, `tee` is ended instead, but only with nothing in hand. Fails if output had to be cut off.
finish_capture() {
  {
    "$bb" sleep 1
    forward KILL
    while [ $((stall -= 1)) -gt 0 ]; do
      "$bb" sleep 1
      drained && kill -KILL $tees
    done
    true >"$own.cut"
    kill -KILL $tees $cats
  } >/dev/null 2>&1 3<&- 4>&- 5>&- 8>&- 9>&- &
  for reader in $tees $cats $tail; do outlast "$reader"; done
  kill -KILL $! 2>/dev/null
  [ -e "$own.cut" ] || return 0
  echo "the command's output was cut off $stall s after it ended: the container's log is stalled," \
    "or a background process floods it" >>"$message"
  false
}

frame() {
  echo "$1 $("$bb" stat -c %s "$3") $2" && "$bb" cat "$3"
}

parameter() {
  [ -e "$2" ] || return 0
  if [ -d "$2" ]; then
    echo "directory 0 $1"
  elif [ ! -f "$2" ]; then
    echo "special 0 $1"
  elif ! "$bb" head -c $((room + 1)) <"$2" >"$own.copy"; then
    echo "unreadable 0 $1"
  elif size=$("$bb" stat -c %s "$own.copy") && [ "$size" -le "$room" ]; then
    room=$((room - size))
    frame parameter "$1" "$own.copy"
  else
    echo "oversize 0 $1"
  fi
}

frames() {
  [ "$interrupted" ] && echo "interrupted 0 -"
  [ "$capture" = false ] || frame result - "$own.result" || return
  if [ -s "$message" ]; then
    "$bb" tail -c 4096 "$message" >"$own.copy" && frame message - "$own.copy" || return
  fi
  if [ -f "$dir/failure" ]; then
    "$bb" head -c 4096 "$dir/failure" >"$own.copy" && frame failure - "$own.copy" || return
  fi
  [ ! -f "$dir/loaded" ] || "$bb" cat "$dir/loaded" || return
  while [ $((count -= 1)) -ge 0 ]; do
    parameter "$1" "$2" || return
    shift 2
  done
}

# A termination message holds 4,096 bytes at most, of which the first line takes up to 100.
report() {
  set -o pipefail
  frames "$@" | "$bb" gzip | "$bb" base64 -w 0 >"$own.draft" || return
  size=$("$bb" stat -c %s "$own.draft") && sum=$("$bb" sha256sum <"$own.draft") || return
  "$bb" mv "$own.draft" "$own.report" || return
  echo "tallyflow-report/1 $size ${sum%% *}" >"$message"
  [ "$size" -gt 3996 ] || "$bb" cat "$own.report" >>"$message"
}

for signal in HUP INT QUIT TERM USR1 USR2 ALRM WINCH; do
  trap "forward $signal" "$signal"
done

"$bb" mkfifo -m 666 "$own.opening" "$own.alive" "$own.tee" \
  "$own.stdout" "$own.stdout.on" "$own.stderr" "$own.stderr.on" || exit 64
if [ "$capture" = true ]; then
  # One byte more than a result may hold, as a final newline does not count.
  "$bb" tail -c 262145 <"$own.tee" >"$own.result" &
  tail=$!
fi
# `tee` reaches the container's log through a pipe of ours, in which `drained` can see that it is held up.
if [ "$log" ]; then
  "$bb" cat <"$own.stderr.on" >&2 &
  cats=$!
  "$bb" tee -a "$log" >"$own.stderr.on" <"$own.stderr" &
  tees=$!
fi
if [ "$log$tail" ]; then
  "$bb" cat <"$own.stdout.on" &
  cats="$cats $!"
  "$bb" tee -a ${log:+"$log"} ${tail:+"$own.tee"} >"$own.stdout.on" <"$own.stdout" &
  tees="$tees $!"
fi

# Other containers read these pipes, and so learn of the command's end and of ours, even by SIGKILL.
exec 8<>"$own.opening" 9<>"$own.alive" 4>&1 5>&2
"$bb" mv "$own.opening" "$own.running"
before || refused=64

# With `&` the command would lose its stdin and ignore SIGINT, and in the foreground it would hold up the traps.
# A process substitution does neither, but cannot be waited for: so it writes a line for a job that can, and then
# the exit code.
exec 3< <(
  exec 2>/dev/null 8>&- 9>&-
  # Opening a pipe blocks, and here no signal can break in.
  [ "$tees" ] && exec 4>"$own.stdout"
  [ "$log" ] && exec 5>"$own.stderr"
  status=$refused
  until [ "$status" ]; do
    (launch "$@") >&4 2>&5 4>&- 5>&-
    status=$?
    [ $status != 0 ] && again && status=
  done
  printf '\n%s\n' "$status"
) 4>&- 5>&-
(exec 8>&- 9>&- && read -r rest <&3) &
outlast $!

trap '' HUP INT QUIT TERM USR1 USR2 ALRM WINCH
interrupted=
[ -e "$own.interrupted" ] && interrupted=true
read -r status <&3
[ "$errand" ] && kill -KILL "$errand" 2>/dev/null
[ "$tees" ] && ! finish_capture && [ "$status" = 0 ] && status=64
echo "${status:=137}" >"$own.code"
exec 8>&-
if [ "$container" = main ]; then
  after
  report "$@" 2>/dev/null || echo "tallyflow-report/1 failed" >"$message"
  at_last
fi
exit "$status"
