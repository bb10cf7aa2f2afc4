export const terminalSections = {};
