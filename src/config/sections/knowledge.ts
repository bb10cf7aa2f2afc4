export const knowledgeSections = {};
