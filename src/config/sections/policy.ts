export const policySections = {};
