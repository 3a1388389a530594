import type { ParseError } from 'jsonc-parser';
import { CrError } from './errors.ts';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

export function tryParse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The object in `text`, or undefined for anything else. */
export function tryParseObject(text: string): JsonObject | undefined {
  const value = tryParse(text);
  return isObject(value) ? value : undefined;
}

/** Parses a hand-edited file, where comments and trailing commas are fine unless `strict`. An error gives its position. */
export async function parseHandEdited(text: string, file: string, { strict = false } = {}): Promise<JsonObject> {
  const plain = tryParseObject(text);
  if (plain) return plain;
  const { parse, printParseErrorCode } = await import('jsonc-parser');
  const errors: ParseError[] = [];
  const value: unknown =
    parse(text, errors, { allowTrailingComma: !strict, disallowComments: strict, allowEmptyContent: true }) ?? {};
  if (errors[0]) {
    const lines = text.slice(0, errors[0].offset).split(/\r\n?|\n/);
    const problem = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, ' $&');
    const position = `line ${lines.length}, column ${(lines.at(-1) ?? '').length + 1}`;
    throw new CrError(`${file} is not valid JSON: ${problem.toLowerCase()} at ${position}`);
  }
  if (!isObject(value)) throw new CrError(`${file} must hold one JSON object, such as {}`);
  return value;
}
