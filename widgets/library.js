// Asks for rows, indexes and diffs, and remembers the answers. Texts are known by a key made from their content.

export const PAGE = 100; // Rows in a page, as in explorer/render/documents.py.
const REMEMBERED = 400;

/** A query is a string such as "page/KEY/3". The offline page holds the answer to each one. */
export class Library {
  constructor(source) {
    this.source = source;
    this.answers = new Map();
  }

  ask(...parts) {
    const query = parts.join("/");
    const answer = this.answers.get(query) ?? this.source.ask(query);
    this.answers.delete(query);
    this.answers.set(query, answer);
    answer.catch(() => this.answers.delete(query));
    if (this.answers.size > REMEMBERED) this.answers.delete(this.answers.keys().next().value);
    return answer;
  }

  /** Resolves to {number, tokens, language}. */
  async row(key, row) {
    const page = await this.ask("page", key, Math.floor(row / PAGE));
    const [number, tokens] = page.rows[row % PAGE];
    return { number, tokens, language: page.language };
  }
}

/** A text can be replaced while a question about it is on its way. Newer state follows, so that is no error. */
export class Outdated extends Error {}

export function unlessOutdated(error) {
  if (!(error instanceof Outdated)) throw error;
}
