export const serverSections = {};
