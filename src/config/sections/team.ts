export const teamSections = {};
