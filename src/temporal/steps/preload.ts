// Loaded once for all step workflows of a worker, which saves most of the cost of starting one.
import './payload-converter.ts';
import './workflow.ts';

// The SDK captures a stack trace for every promise.
Error.stackTraceLimit = 0;
