# Runs the user's command in the user's container. Its only dependency is the static busybox in the same directory.
#
#   shim.sh -n NAME -g SECONDS [OPTION...] -- COMMAND...
#     -n NAME     the container's name
#     -g SECONDS  the grace period between SIGTERM and SIGKILL
#     -o          capture stdout
#     -l          capture stdout and stderr in one log
#     -s          stop the command when the executor creates the file `stop`
#     -d NAME     wait for the container NAME to succeed before starting the command
#     -r COUNT    the maximum number of retries of a failed command
#     -w SECONDS  the delay before each retry
#     -p PATH     copy a file or directory to outputs/ after the command exits
#     -v PATH     like -p, for a path on a volume: skipped if the executor can read PATH directly
#
# Files under $root, shared with the executor:
#   ctr/NAME/alive     a FIFO that this script keeps open for writing until it exits
#   ctr/NAME/exitcode  the exit code, written after all other files
#   outputs/N          the copy of the Nth path
#   outputs/N.errors   exists if that copy is incomplete
#   stop               created by the executor

busybox=${0%/*}/busybox
root=${0%/*/*}
container_name='' grace_seconds=30 captures_stdout='' captures_log='' watches_stop_file=''
dependencies='' retries_left=0 retry_delay=0
group_id='' is_stopping='' tee_pids='' exit_code=64
umask 0

sleep_seconds() { "$busybox" sleep "$1"; }

# The termination log becomes part of the node's status message.
report_error() {
  echo "Error: $1" >&2
  [ ! -w /dev/termination-log ] || printf %s "$1" >/dev/termination-log
}

exit_shim() {
  echo "$1" >"$container_dir/exitcode"
  exit "$1"
}

signal_group() {
  [ -z "$group_id" ] || kill "-$1" "-$group_id" || kill "-$1" "$group_id"
} 2>/dev/null

# Starts a new shell, because a subshell would keep this shell's file descriptors open.
schedule_kill() { # schedule_kill SECONDS TARGET...
  "$busybox" sh -c '"$0" sleep "$1" && shift && kill -KILL "$@"' "$busybox" "$@" >/dev/null 2>&1 5<&- 6>&- 7>&- 9>&- &
}

stop_command() {
  [ -z "$is_stopping" ] || return
  is_stopping=1
  signal_group TERM
  [ -z "$group_id" ] || schedule_kill "$grace_seconds" "-$group_id" "$group_id"
}

wait_for_file() {
  until [ -e "$1" ]; do
    [ -z "$is_stopping" ] || return 1
    sleep_seconds 0.1
  done
}

# Loops because a signal interrupts `wait`. `wait` also reaps orphaned processes, as PID 1 must.
wait_for_process() {
  while kill -0 "$1"; do wait "$1"; done 2>/dev/null
}

wait_for_dependencies() {
  local dependency dependency_code
  for dependency in $dependencies; do
    dependency_code=''
    until [ -n "$dependency_code" ]; do
      wait_for_file "$root/ctr/$dependency/exitcode" || exit_shim 143
      read -r dependency_code <"$root/ctr/$dependency/exitcode"
    done
    [ "$dependency_code" = 0 ] && continue
    report_error "dependency \"$dependency\" exited with non-zero code: $dependency_code"
    exit_shim 64
  done
}

# Sets $program. The shell's own lookup would prefer busybox applets to the image's executables.
find_program() {
  local IFS=: directory
  case $1 in
    */*) program=$1 && [ -f "$program" ] && [ -x "$program" ] && return ;;
    *) for directory in $PATH; do
      program=${directory:-.}/$1 && [ -f "$program" ] && [ -x "$program" ] && return
    done ;;
  esac
  return 1
}

# Prints its PID and execs the command, in a new process group unless stdin is a terminal.
exec_command() {
  local pid count=0 variables=''
  read -r pid _ </proc/self/stat
  echo "$pid"
  [ -t 5 ] || set -- "$busybox" setsid "$@"
  # The shell unsets or modifies some variables, so read them from /proc. `eval` expands indexes, never values.
  while IFS='' read -r -d '' "variable_$count"; do
    variables="$variables \"\$variable_$count\""
    count=$((count + 1))
  done </proc/self/environ
  eval "set -- $variables \"\$@\""
  exec "$busybox" env -i -- "$@" <&5 >&6 2>&7 5<&- 6>&- 7>&- 8<&- 9>&-
}

# Sets $exit_code. `&` would make the command ignore SIGINT and SIGQUIT permanently; process substitution does not.
run_attempt() {
  local leader_pid=''
  echo 137 >"$container_dir/attempt"
  exec 8< <(exec 2>/dev/null; (exec_command "$@"); echo "$?" >"$container_dir/attempt")
  until [ -n "$leader_pid" ]; do read -r leader_pid <&8; done
  group_id=$leader_pid
  [ -z "$is_stopping" ] || { is_stopping='' && stop_command; }
  read -r _ <&8 &
  wait_for_process "$!"
  read -r exit_code <"$container_dir/attempt" || exit_code=137
}

# Creates the FIFO NAME.pipe, opens it as descriptor 3, and copies its data to stdout and to each FILE.
tee_stream() { # tee_stream NAME FILE...
  local pipe=$container_dir/$1.pipe
  shift
  "$busybox" mkfifo "$pipe"
  # Open it read-write first: opening only one end blocks, and a signal during that call terminates the shell.
  exec 8<>"$pipe" 4<"$pipe" 3>"$pipe" 8>&-
  (trap '' TERM HUP; exec "$busybox" tee -a "$@" <&4 3>&- 4<&- 6>&- 7>&- 9>&-) &
  tee_pids="$tee_pids $!"
  exec 4<&-
}

open_streams() {
  exec 5<&0 6>&1 7>&2
  if [ -n "$captures_log" ]; then
    tee_stream stdout "$container_dir/combined" ${captures_stdout:+"$container_dir/stdout"}
    exec 6>&3 3>&-
    tee_stream stderr "$container_dir/combined" >&2
    exec 7>&3 3>&-
  elif [ -n "$captures_stdout" ]; then
    tee_stream stdout "$container_dir/stdout"
    exec 6>&3 3>&-
  fi
}

# The command's remaining child processes may keep the FIFOs open, so they are killed after a timeout.
close_streams() {
  local tee_pid
  exec 6>&- 7>&-
  [ -n "$tee_pids" ] || return
  schedule_kill 0.2 "-$group_id"
  schedule_kill 5 $tee_pids
  for tee_pid in $tee_pids; do wait_for_process "$tee_pid"; done
}

can_executor_read_all() {
  [ -O "$root/tiphys" ] || [ -e "$root/tiphys/reads-everything" ]
}

copy_output() { # copy_output PATH DESTINATION
  local source=$1
  case $source in /*) ;; *) source=./$source ;; esac
  [ -e "$source" ] || return
  "$busybox" cp -a "$("$busybox" realpath "$source")" "$2" 2>"$2.errors" && "$busybox" rm "$2.errors"
  can_executor_read_all || "$busybox" chmod -R a+rX "$2"
}

copy_outputs() {
  local option index=0 OPTIND=1
  while getopts n:g:olsd:r:w:p:v: option; do
    case $option in
      p) copy_output "$OPTARG" "$root/outputs/$index" ;;
      v) [ "$("$busybox" realpath "$OPTARG" 2>&1)" = "$OPTARG" ] && can_executor_read_all ||
        copy_output "$OPTARG" "$root/outputs/$index" ;;
      *) continue ;;
    esac
    index=$((index + 1))
  done
}

run_command() {
  shift "$option_count"
  if ! find_program "$1"; then
    report_error "failed to find name in PATH: exec: \"$1\": executable file not found"
    return
  fi
  shift
  [ "$ARGO_DEBUG_PAUSE_BEFORE" != true ] || wait_for_file "$container_dir/before" || exit_shim 143
  open_streams
  run_attempt "$program" "$@"
  while [ "$exit_code" != 0 ] && [ "$retries_left" -gt 0 ] && [ -z "$is_stopping" ]; do
    retries_left=$((retries_left - 1))
    sleep_seconds "$retry_delay" &
    wait "$!"
    [ -n "$is_stopping" ] || run_attempt "$program" "$@"
  done
  [ "$ARGO_DEBUG_PAUSE_AFTER" != true ] || wait_for_file "$container_dir/after"
  close_streams
}

while getopts n:g:olsd:r:w:p:v: option; do
  case $option in
    n) container_name=$OPTARG ;;
    g) grace_seconds=$OPTARG ;;
    o) captures_stdout=1 ;;
    l) captures_log=1 ;;
    s) watches_stop_file=1 ;;
    d) dependencies="$dependencies $OPTARG" ;;
    r) retries_left=$OPTARG ;;
    w) retry_delay=$OPTARG ;;
  esac
done
option_count=$((OPTIND - 1))
container_dir=$root/ctr/$container_name
set -f

trap stop_command TERM
for signal_name in HUP INT QUIT USR1 USR2; do trap "signal_group $signal_name" "$signal_name"; done

"$busybox" mkdir -p "$container_dir"
"$busybox" mkfifo "$container_dir/alive.new" && exec 9<>"$container_dir/alive.new" &&
  "$busybox" mv "$container_dir/alive.new" "$container_dir/alive"
[ -z "$watches_stop_file" ] || { wait_for_file "$root/stop" && kill -TERM "$$"; } >/dev/null 2>&1 9>&- &

wait_for_dependencies
run_command "$@"
copy_outputs "$@"
exit_shim "$exit_code"
