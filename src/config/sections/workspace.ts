export const workspaceSections = {};
