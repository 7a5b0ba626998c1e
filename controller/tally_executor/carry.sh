# What the wrapper does for artifacts. A container's role calls these, as does DIR/arrivals, which
# artifacts/loading.py writes.

# adopt UID PATH: the init container is never root, and tools such as git refuse another user's files.
adopt() {
  [ "$("$bb" id -u)" = 0 ] && "$bb" find "$2" -user "$1" -exec "$bb" chown -h 0 {} + 2>/dev/null
  true
}

# deliver N PATH: copies an input to a volume that the init container could not write. One container does it.
deliver() {
  if "$bb" mkdir "$dir/delivering.$1" 2>/dev/null; then
    trouble=$({ "$bb" mkdir -p "${2%/*}/" && umask 0 && "$bb" cp -dRfT "$dir/held.$1" "$2"; } 2>&1) ||
      refuse "the input artifact at $2 could not be put in place: $trouble" || return
    true >"$dir/delivered.$1"
  fi
  until [ -e "$dir/delivered.$1" ]; do
    [ -e "$dir/stopped" ] || [ -e "$own.interrupted" ] && return 1
    "$bb" usleep 100000
  done
}

# Writes tar streams, the first entry of which is PATH itself. Whatever it says on stderr is a failure.
# Argo drops an archive's hard links, and tar makes one of any file that it meets twice: so those go singly.
pack() {
  case $1 in /*) ;; *) set -- "./$1" ;; esac
  if [ -d "$1" ]; then
    cd "$1" || return
    "$bb" find . \( -type d -o -links 1 \( -type f -o -type l \) \) -exec "$bb" tar c --no-recursion {} +
    "$bb" find . -links +1 \( -type f -o -type l \) -exec "$bb" tar c {} \;
  elif [ -f "$1" ]; then
    "$bb" tar ch -C "${1%/*}/" "./${1##*/}"
  elif [ -e "$1" ]; then
    echo "it is neither a file nor a folder" >&2
  else
    echo absent >&2
  fi
}

# hand_over PATH...: sends each output to artifacts/saving.py in the helper, and then a receipt.
# The pod cannot end without the helper, so patience runs only once the kubelet has turned to it: see await.sh.
hand_over() {
  patience=1200 place=-1
  until [ -e "$dir/listening" ]; do
    [ -d "$dir/tally-relay.starting" ] && [ $((patience -= 1)) -lt 0 ] && return
    "$bb" usleep 100000
  done
  for path; do
    pipe=$dir/output.$((place += 1))
    [ -p "$pipe" ] || return
    # Opened so that it cannot block: if the helper is gone, writing fails at once.
    {
      (pack "$path") 2>"$dir/sending" || [ -s "$dir/sending" ] || echo "tar was killed" >"$dir/sending"
      "$bb" mv "$dir/sending" "$dir/sent.$place"
    } 6<>"$pipe" >"$pipe" 6>&-
  done
}
