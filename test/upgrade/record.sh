#!/usr/bin/env bash
# record.sh RELEASE_DIRECTORY EXECUTOR_ROOTFS OUTPUT_DIRECTORY
# Runs workflows.yaml on a real cluster with a built checkout of a release, kills its controller, and stores its
# state: Temporal's database, the objects, a history file, and the pods once its executor has finished. Needs root.
set -euo pipefail
release=$(realpath "$1") rootfs=$(realpath "$2") output=$(realpath "$3")
cd "$(dirname "$0")"
export CLUSTER_NAME=upgrade
cluster=../cluster/support/cluster gate=/var/tmp/tiphys-upgrade-gate database=$(mktemp -d)/temporal.db

run_kubectl() { $cluster exec kubectl -n default "$@"; }
wait_until() { for _ in $(seq 180); do "$@" >/dev/null 2>&1 && return; sleep 1; done; echo "timed out: $*" >&2; exit 1; }
has_running_pods() { [ "$(run_kubectl get pods --field-selector status.phase=Running -o name | wc -l)" = "$1" ]; }
has_field() { [ -n "$(run_kubectl get workflow "$1" -o "jsonpath={$2}")" ]; }
save_objects() { $cluster exec kubectl get "$1" -A -o json | jq -c '[.items[] | select(.metadata.namespace | IN("default", "argo")) | select(.metadata.name | IN("kube-root-ca.crt", "history") | not)]' | gzip -n >"$output/$2"; }

mkdir -p $gate; rm -f $gate/open
trap 'jobs -p | xargs -r kill -9; $cluster down; rm -r $gate' EXIT
$cluster up
$cluster image tiphys/released "$rootfs" "$(cat "$rootfs.json")"
run_kubectl create namespace argo
run_kubectl apply --server-side -f "$release/deploy/chart/files/crds.yaml"
run_kubectl create rolebinding steps --clusterrole cluster-admin --serviceaccount default:default
run_kubectl create secret generic minio --from-literal accesskey=admin --from-literal secretkey=password
$cluster exec kubectl -n argo create configmap workflow-controller-configmap --from-literal 'artifactRepository={s3: {bucket: my-bucket, endpoint: "minio:9000", insecure: true, accessKeySecret: {name: minio, key: accesskey}, secretKeySecret: {name: minio, key: secretkey}}}'
$cluster exec temporal server start-dev --headless --log-level error --db-filename "$database" & temporal=$!
wait_until $cluster exec temporal operator namespace describe -n default
$cluster exec node "$release/dist/tiphys.js" controller -n argo --temporal-address 127.0.0.1:7233 --executor-image tiphys/released & controller=$!

# The controller runs on the node's address, so a pod on the node's network is the endpoint of its Service.
wait_until $cluster exec kubectl -n argo run history --image busybox --overrides '{"spec": {"hostNetwork": true}}' -- sleep 600
$cluster exec kubectl -n argo expose pod history --name tiphys --port 6061 --overrides '{"spec": {"ports": [{"name": "history", "port": 6061}]}}'
run_kubectl create -f workflows.yaml
wait_until has_field holder .status.synchronization.mutex.holding
run_kubectl get workflow holder -o json | jq '{apiVersion, kind, spec, metadata: {name: "waiter"}}' | run_kubectl create -f -
wait_until has_field waiter .status.synchronization.mutex.waiting
wait_until has_field failed .status.finishedAt
wait_until has_running_pods 7
# A workflow task lasts up to 10 s, and its local activities are recorded when it completes.
sleep 15
$cluster exec node "$release/dist/tiphys.js" history failed -n default >"$output/history.json"

kill -9 $controller; kill $temporal; wait $controller $temporal || true
gzip -n <"$database" >"$output/temporal.db.gz"
save_objects workflows,workflowtemplates,pods,workflowtaskresults,configmaps,secrets objects.json.gz
touch $gate/open
wait_until has_running_pods 0
save_objects pods,workflowtaskresults completed-pods.json.gz
