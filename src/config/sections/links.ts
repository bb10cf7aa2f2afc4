export const linksSections = {};
