/** One row of `cr setup check`. */
export interface Finding {
  name: string;
  detail: string;
  /** Set for a problem. */
  fix?: string;
}
