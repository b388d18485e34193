// Spends its time in hot, under middle.
function hot(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + (i % 7)) | 0;
  return sum;
}

function middle(n) {
  return hot(n) + 1;
}

let total = 0;
for (let i = 0; i < 100; i++) total += middle(500000);
process.exitCode = total ? 0 : 1;
