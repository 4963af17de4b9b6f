// What Python writes into a page, and what the engine makes of it. Arrays of two axes are flat, row by row.

/** @typedef {Uint8Array | Uint16Array | Uint32Array | Float32Array | Float64Array} Numbers */

/** @typedef {[number, number] & {beyond?: number}} Span From low to high. "Over 5" starts a step `beyond` 5. */
/** @typedef {number | Span} Piece The place of an option, or a measurement. */

/**
 * @typedef {object} Answer
 * @property {number} question
 * @property {Piece[] | null} pieces It is one of these; null if the question was skipped.
 */

/**
 * @typedef {object} Search All that a person has told.
 * @property {Answer[]} answers
 * @property {number[]} out The candidates that are ruled out.
 * @property {boolean} goesOn Whether to ask on past the confidence and the budget.
 */

/**
 * @typedef {object} Table Entries by outcomes. A forest's `fits` and `allowed` are by label.
 * @property {Numbers} chances
 * @property {Numbers} [relatives] The chances that "none of these" takes from each entry, where those are others.
 * @property {Numbers} fits Whether the outcome is no conflict.
 * @property {Numbers} [allowed] Whether the description names it, where that is not the same.
 */

/**
 * @typedef {object} Curves A measurement's entries, as mixtures of curves on bins. The last curve is "n/a".
 * @property {number} count
 * @property {number} entries
 * @property {Record<"curve" | "low" | "high" | "mass" | "tilt", Numbers>} bins Over each, log density rises by `tilt`.
 * @property {Record<"entry" | "curve" | "share" | "relative" | "fits", Numbers>} mixture
 */

/**
 * @typedef {object} Scale A measurement is handled in steps, its column's last decimal place.
 * @property {number} perUnit
 * @property {number} onStep A number this near to a whole step is on it.
 * @property {number} remote None is further from 0 than this.
 * @property {Numbers} edges Those of the outcomes.
 * @property {[number, number]} vicinity Outside this, in units, a number is unlike all past cases.
 */

/**
 * @typedef {object} Gate A question applies only where `other` has none of `blocking`.
 * @property {number} other
 * @property {Piece[]} blocking
 */

/**
 * @typedef {object} Family The forms of the rows whose answers to some questions go together.
 * @property {Numbers} row That of each form, in order.
 * @property {Numbers} share Each form's prior probability given its row.
 */

/**
 * @typedef {object} Link How a question's answers depend on the form. They fall into classes.
 * @property {number} family
 * @property {Piece[][]} conditions
 * @property {string[]} signatures For each class, a 1 for each condition that it meets and a 0 for each other.
 * @property {number[]} classOf That of each outcome, or -1.
 * @property {Numbers} factors Forms by classes: how many times likelier an answer is than in the row's entry.
 */

/**
 * @typedef {object} Column The likelihood of one question. It has a `table`, or `curves` from which one is made.
 * @property {number | null} cost Null if all rows answer alike.
 * @property {boolean} askable
 * @property {number | null} inapplicable The option "n/a".
 * @property {Gate[]} gates
 * @property {Link | null} link
 * @property {Numbers | null} codes Each row's entry; null if each has its own.
 * @property {boolean} coarse Whether the outcomes are too few to tell all entries apart.
 * @property {number | null} character A number that equal columns share, if a character can be asked again.
 * @property {number} width The number of outcomes.
 * @property {number[]} outcomeOf That of each option.
 * @property {Scale | null} scale
 * @property {Table} [table]
 * @property {Record<number, Table & {parts: number[]}>} [together] The options that are several others at once. Each
 *   is an answer by itself, and no outcome.
 * @property {Curves} [curves]
 * @property {{said: string, response: Table & {novel: boolean}}} [latest] The last answer that was weighed.
 * @property {Float64Array} [entropy] That of each entry, once it has been needed.
 */

/**
 * @typedef {object} Forest Learned from cases. A row is one label's part of one leaf; an extra last one is all cases.
 * @property {Numbers} tree That of each row.
 * @property {number} trees
 * @property {Numbers} share Each row's prior probability within its tree.
 * @property {Numbers} frequency That of each label among the cases.
 * @property {number} noneOfThese
 * @property {number} novelOdds The factor by which an answer unlike all cases favours "none of these".
 * @property {number[][]} powers
 * @property {number[]} novelty
 * @property {number} floor
 * @property {number} doubtShare
 * @property {number} leastVisible
 * @property {number} leastSupport
 */

/**
 * @typedef {object} Copies In a key, "none of these" copies a row, but redraws each character at some rate.
 * @property {Numbers} rates
 * @property {Numbers} weights That of each rate, and last of redrawing everything.
 * @property {number} loose The prior of the donor that is no row.
 */

/**
 * @typedef {object} Model A row is one state of the world, and a target what the search must tell apart.
 * @property {Column[]} columns
 * @property {Family[]} families
 * @property {Numbers} prior That of each row, or for a forest of each label.
 * @property {number} hypotheses The number of candidates.
 * @property {boolean} outsider Whether the last row, and the last target, is "none of these".
 * @property {Numbers} targetOf That of each row.
 * @property {boolean} pooled Whether the rows of a target may answer differently.
 * @property {boolean} repeatable Whether asking again gives fresh evidence.
 * @property {Copies | null} copies
 * @property {Forest | null} forest
 * @property {Record<"confidence" | "cap" | "floor" | "outsiderFloor" | "tie", number> & {budget: number | null}} rules
 */

/**
 * @typedef {object} Plan
 * @property {Float64Array} worth Each open question's information for its cost.
 * @property {number | null} next The best question; null if none is worth asking.
 */

/**
 * @typedef {object} Belief
 * @property {Float64Array} candidates The probability of each.
 * @property {Float64Array} targets The probability of each, without "none of these".
 * @property {number} outside The probability of "none of these".
 * @property {number | null} leader The likeliest target; null if all are impossible.
 * @property {Float64Array} worth
 * @property {number | null} next
 * @property {"no_fit" | "confident" | "exhausted" | "budget" | null} reason Why the search stops here.
 */

/** @typedef {{place: number, caption: string}} Picture */
/** @typedef {{text: string, pictures: Picture[]}} Help */

/**
 * @typedef {object} Question
 * @property {object} saved What a saved search holds beside each of its answers.
 * @property {string} name
 * @property {string} wording
 * @property {Help} help
 * @property {{name: string, help: Help}[]} options
 * @property {{unit: string, extent: [number, number] | null, signed: boolean} | null} measure
 * @property {Record<number, string>} comments By candidate.
 * @property {string[]} expected Entries in words; empty if not recorded.
 * @property {Numbers} expectedOf That of each candidate.
 */

/**
 * @typedef {object} Key
 * @property {{title: string, description: string, credit: string, licence: string, assumptions: string[]}} about
 * @property {Question[]} questions
 * @property {{name: string, help: Help, texts: [string, string][]}[]} candidates
 * @property {string[] | null} groups The name of each target.
 * @property {Model} model
 * @property {object} saved What every saved search begins with.
 * @property {{problem: {names: {hypotheses: (string | number)[]}}}} settings Those of a saved search.
 * @property {{command: string, table: string | null}} resuming What takes it up, and beside which file or folder.
 * @property {(string | null)[]} remote The address of each picture that is not in the page.
 */

export {};
