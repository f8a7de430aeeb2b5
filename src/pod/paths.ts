// Paths and commands inside a pod. They are part of the wire format, and the shell scripts duplicate some of them.

/** The executor's directory in its image, which also has `node` on its PATH. */
export const EXECUTOR_DIR = '/opt/tiphys';
/** With V8's default young generation, archiving thousands of files would exceed a memory limit of 128 MiB. */
export const EXECUTOR_NODE_OPTIONS = ['--max-semi-space-size=1'];
export const EXECUTOR_COMMAND = ['node', ...EXECUTOR_NODE_OPTIONS, `${EXECUTOR_DIR}/executor.js`];
export const INSTALL_SHIM_COMMAND = [`${EXECUTOR_DIR}/busybox`, 'sh', `${EXECUTOR_DIR}/install-shim.sh`];

/** An emptyDir volume that every container of the pod mounts. */
export const RUN_DIR = '/var/run/argo';
export const SHIM_BUSYBOX = `${RUN_DIR}/tiphys/busybox`;
export const SHIM_COMMAND = [SHIM_BUSYBOX, 'sh', `${RUN_DIR}/tiphys/shim.sh`];
export const PROGRESS_FILE = `${RUN_DIR}/progress`;
/** Under RUN_DIR. Has one subdirectory per executor plugin. */
export const PLUGIN_TOKENS_SUBPATH = 'plugins';
export const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';
export const STAGING_DIR = '/argo/staging';
export const INPUT_ARTIFACTS_DIR = '/argo/inputs/artifacts';
/** The executor's directory in the input volume. As in Argo, the volume's root has one entry per input name. */
export const INPUT_DATA_SUBPATH = '.tiphys';
export const INPUT_DATA_DIR = `${INPUT_ARTIFACTS_DIR}/${INPUT_DATA_SUBPATH}`;
/** In the user's containers: the symlinks through which inputs are mounted. See `input-links.ts`. */
export const INPUT_LINKS_DIR = '/argo/inputs/links';
export const FINISH_INPUTS_COMMAND = [`${INPUT_DATA_DIR}/bin/busybox`, 'sh', `${INPUT_DATA_DIR}/bin/finish-inputs.sh`];
/** Contains the gzipped JSON of a large task, split into files named 0, 1 and so on. */
export const TASK_PARTS_DIR = '/argo/task';
export const SECRETS_DIR = '/argo/secret';
/** The executor's containers mirror the main container's mounts under this directory. */
export const MAIN_MOUNTS_DIR = '/mainctrfs';

/** Returns true if `path` is `directory` or a descendant of it. */
export function isWithin(directory: string, path: string): boolean {
  return `${path}/`.startsWith(directory.replace(/\/*$/, '/'));
}
