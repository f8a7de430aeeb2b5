# Copies the shim to the pod's shared volume, and the script to the staging volume, before the user's containers start.
set -e
source_dir=${0%/*}
root=${1:-/var/run/argo}
# The containers may run as different users.
umask 0
"$source_dir/busybox" mkdir -p "$root/ctr" "$root/outputs"
umask 022
# Written before the shim, so that the script exists whenever the shim does.
if [ -n "$TIPHYS_SCRIPT" ]; then
  printf %s "$TIPHYS_SCRIPT" | "$source_dir/busybox" base64 -d >/argo/staging/script
  "$source_dir/busybox" chmod 755 /argo/staging/script
fi
"$source_dir/busybox" mkdir -p "$root/tiphys"
"$source_dir/busybox" cp "$source_dir/busybox" "$source_dir/shim.sh" "$root/tiphys/"
# Only a privileged executor can open a file with mode 000. Without this marker, the shim makes outputs world-readable.
umask 777
: >"$root/tiphys/reads-everything"
(: <"$root/tiphys/reads-everything") 2>/dev/null || "$source_dir/busybox" rm -f "$root/tiphys/reads-everything"
