// Loaded once for all workflows of a worker, so these modules must hold no per-workflow state.
import './index.ts';

// The SDK captures a stack trace for every promise, which costs more than the rest of a short workflow.
Error.stackTraceLimit = 0;
