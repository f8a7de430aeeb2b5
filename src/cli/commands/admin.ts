// The commands that run the controller, migrate a cluster from or to Argo, and check an installation.
import { addBudgetOptions } from './budget.ts';
import { type CliCommand, DATA_FORMATS } from './command.ts';
import { collectOrigin, parseCount, parsePort } from './parsers.ts';
import { addTemporalStepOptions } from './temporal-steps.ts';

/** Adds a command with the options that identify a controller installation. */
function addInstallationCommand(program: CliCommand, name: string): CliCommand {
  return program
    .command(name)
    .option('-n, --namespace <name>', "the controller's namespace (default: the pod's namespace, or argo)")
    .option('--namespaced', "manage only the controller's namespace")
    .option('--managed-namespace <name>', 'manage only this namespace')
    .option('--configmap <name>', "the controller's ConfigMap (default: workflow-controller-configmap)");
}

export function addAdminCommands(program: CliCommand): void {
  const shimHelp = 'how the shim is copied into a pod that has no other init container';
  const controllerCommand = addInstallationCommand(program, 'controller')
    .description("run the controller, which replaces Argo's workflow controller")
    .addTemporalOptions()
    .requiredOption('--executor-image <image>', 'the image of the executor containers in step pods')
    .option('--listen-address <host>', 'the bind address of the health, metrics and history servers (default: all)')
    .option('--health-port <port>', 'the port of /healthz and /readyz', parsePort, 6060)
    .option('--history-port <port>', 'the port of the history server, for `tiphys history`', parsePort, 6061)
    .option('--codec-port <port>', "run a codec server for Temporal's UI on this port", parsePort)
    .option('--codec-origin <origin>', 'an allowed CORS origin of the codec server (repeatable)', collectOrigin, [])
    .option('--allow-temporal-cancel', 'stop a Workflow when its Temporal workflow is cancelled (default: reject)')
    .option('--nexus-task-queue <name>', 'serve the Nexus service `tiphys` on this task queue')
    .option('--shared-cache <names...>', 'memoization caches that all namespaces share, or * for every cache')
    .addChoiceOption('--shim-delivery <method>', shimHelp, ['postStart', 'initContainer'], 'postStart')
    .addChoiceOption('--loglevel <level>', 'the minimum log level', ['debug', 'info', 'warn', 'error'], 'info')
    .setLazyAction(async () => (await import('../controller.ts')).runControllerCommand);
  addTemporalStepOptions(controllerCommand);
  addBudgetOptions(controllerCommand);

  addInstallationCommand(program, 'preflight')
    .description('list the objects in a cluster that Tiphys would reject or run differently from Argo (read-only)')
    .addOutputOption(['text', 'json'], 'the output format', 'text')
    .setLazyAction(async () => (await import('../preflight.ts')).runPreflightCommand);

  addInstallationCommand(program, 'drain')
    .description('stop creating pods, wait for running pods, and stop the controllers, to migrate back to Argo')
    .option('--timeout <seconds>', 'the maximum time to wait', parseCount)
    .option('--undo', 'cancel the drain, so that the controllers run workflows again')
    .setLazyAction(async () => (await import('../drain.ts')).runDrainCommand);

  program
    .command('doctor')
    .description('check this machine, the cluster and Temporal, and suggest fixes')
    .option('--controller-namespace <name>', "the controller's namespace", 'argo')
    .addTemporalOptions()
    .addRuntimeOption('auto')
    .addOutputOption(DATA_FORMATS)
    .addTargetOptions()
    .addExamples({
      'Check only this machine': 'tiphys doctor --local',
      'Check a namespace and a Temporal server': 'tiphys doctor -n team --temporal-address temporal.example.com:7233',
    })
    .setLazyAction(async () => (await import('../doctor/doctor.ts')).runDoctorCommand);
}
