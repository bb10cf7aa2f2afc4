export const interopSections = {};
