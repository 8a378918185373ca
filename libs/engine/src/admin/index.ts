export { Censuses, type Census } from './census.js';
export { diagnose } from './diagnosis.js';
export { FINDING_CODES, type Finding } from './finding.js';
export { Inspection, type LocatedMessage } from './inspection.js';
export { PERMITTED_ACTIONS, permittedActions } from './permissions.js';
export { relocate, type Placeable } from './placement.js';
export { RetainedValues } from './retained-values.js';
