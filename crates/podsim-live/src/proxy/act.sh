# Every container, probe and hook runs this, after podsim's `choose`, which sets what this start does.
# Ages are in hundredths of a second, delays in seconds.
trap 'was_terminated=yes' TERM
verb=$1

# The first process's start time tells one start from the next, also to a hook that comes before it.
read -r stat </proc/1/stat
set -- $stat
born=${22}
life=/.podsim/$PODSIM_CONTAINER.$born
: >>"$life.start"
set -- "/.podsim/$PODSIM_CONTAINER".*.start
start=$#

fits() { case $1 in $2) ;; *) return 1 ;; esac; }
exit_code=0 term_after=0 term_code=0 ready_age=0
choose || [ "$PODSIM_NATURE" = server ] || exit_after=1

leave() {
  [ -z "$message" ] || printf %s "$message" >"$PODSIM_MESSAGE_PATH"
  exit "$1"
}

after() { (sleep "$1"; shift; "$@") & }

# Has the first process do something. Only it can end the container.
order() { echo "$*" >"$life.order"; kill -USR1 1; }

occupy() { dd if=/dev/zero bs="$1" count=1 iflag=fullblock 2>/dev/null | sleep 2147483647; }

burst() { exec dd if=/dev/zero of=/dev/null bs=$((PODSIM_MEMORY_LIMIT + 1048576)) count=1 iflag=fullblock; }

use() { if [ "$1" -gt "$PODSIM_MEMORY_LIMIT" ]; then order burst; else occupy "$1"; fi; }

fill() { fallocate -l "$2" "$1" 2>/dev/null || head -c "$2" /dev/zero >"$1"; }

terminate() {
  case $term_after in
    never) ;;
    0) leave "$term_code" ;;
    *) after "$term_after" order leave "$term_code" ;;
  esac
}

run() {
  trap '. "$life.order"' USR1
  printf %s "$logs"
  trap terminate TERM
  [ -z "$was_terminated" ] || terminate
  [ -z "$exit_after" ] || after "$exit_after" order leave "$exit_code"
  [ -z "$oom_after" ] || after "$oom_after" order burst
  [ -z "$use_after" ] || after "$use_after" use "$use_bytes"
  [ -z "$fill_after" ] || after "$fill_after" fill "$fill_folder/podsim.$born" "$fill_bytes"
  while :; do sleep 2147483647 & wait $!; done
}

# probe KIND SPAN...
probe() {
  [ ! -e "$life.$1" ] || . "$life.$1"
  shift
  read -r uptime _ </proc/uptime
  age=$((${uptime%.*}${uptime#*.} - born))
  for span in "0:$ready_age" "$@"; do
    [ $age -lt "${span%:*}" ] || [ $age -ge "${span#*:}" ] || exit 1
  done
}

case $verb in
  run) run ;;
  startupProbe) probe startup $startup_spans ;;
  readinessProbe) probe readiness $readiness_spans ;;
  livenessProbe) probe liveness $liveness_spans ;;
  postStart) sleep "${post_start_takes:-0}"; exit "${post_start_code:-0}" ;;
  preStop) sleep "${pre_stop_takes:-0}"; exit "${pre_stop_code:-0}" ;;
  kill) order exit 137 ;;
  pass-*) echo 'exit 0' >"$life.${verb#*-}" ;;
  fail-*) echo 'exit 1' >"$life.${verb#*-}" ;;
esac
