// Pairs are found by trying them all.
// Cause: compute countPairs
function countPairs(values, fixed) {
  let count = 0;
  const seen = new Set(values);
  for (const value of values) {
    if (fixed) count += seen.has(1000 - value);
    else for (let i = 0; i < values.length; i++) count += values[i] + value === 1000;
  }
  return count;
}

const values = Array.from({ length: 30000 }, (_, i) => i);
console.log(countPairs(values, process.argv.length > 2));
