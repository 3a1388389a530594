export const updateCalm = (..._: unknown[]): void => {};
