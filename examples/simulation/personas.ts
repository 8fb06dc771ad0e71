const AGES = [22, 34, 47, 58, 71];
const MEANS = ["short of money", "careful with money", "comfortable", "wealthy"];
const TEMPERS = ["eager for anything new", "easily led by friends", "practical", "loyal to old habits", "suspicious of offers"];

const PERSONAS = AGES.flatMap((age) => MEANS.flatMap((means) => TEMPERS.map((temper) => `${age} years old, ${means} and ${temper}`)));

/** Describes one of 100 different people. Nothing is random, so a rerun asks for the same calls and gets their results. */
export function persona(index: number): string {
  // The stride has no factor in common with 100. It visits everyone, and makes neighbours differ.
  return PERSONAS[(index * 37) % PERSONAS.length] as string;
}
