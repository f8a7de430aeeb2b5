// The entry point of the Tiphys containers in a step's pod.
import { runExecutorTask } from '../src/executor/execute.ts';
import { resolveExecutorPaths } from '../src/executor/paths.ts';
import { readTask } from '../src/executor/read-task.ts';
import { TASK_PARTS_DIR } from '../src/pod/paths.ts';

// Exit explicitly, so that connections left open by a transfer do not delay the pod's completion.
process.exit(
  await runExecutorTask(readTask(process.env, TASK_PARTS_DIR), resolveExecutorPaths('/', import.meta.dirname)),
);
