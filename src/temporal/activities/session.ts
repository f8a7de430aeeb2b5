import type { ControllerActivities, SessionActivities } from '../contract.ts';
import type { VisibilityActivities } from '../visibility/protocol.ts';

/** Each name identifies an iteration's purpose in the history. Workflows of version 0.1.0 call `exchange` instead. */
export function createSessionActivities(controller: ControllerActivities & VisibilityActivities): SessionActivities {
  return {
    ...controller,
    restoreSession: controller.exchange,
    finalizeWorkflow: controller.exchange,
    executeCommands: controller.exchange,
    updateStatus: controller.exchange,
    waitForEvents: controller.exchange,
  };
}
