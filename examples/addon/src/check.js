/** @param {{ deviceCount(): number, softplus(values: Float32Array): void }} gpu */
export function check(gpu) {
  if (gpu.deviceCount() === 0) {
    console.log('softplus: no GPU was found, so nothing was run or checked');
    return;
  }
  const input = Float32Array.from({ length: 10_000 }, (_, index) => index / 500 - 10);
  const output = input.slice();
  gpu.softplus(output);
  const wrong = input.filter((value, index) => !(Math.abs(output[index] - Math.log1p(Math.exp(value))) < 1e-5)).length;
  console.log(
    `softplus: ${wrong === 0 ? 'correct' : 'WRONG'} (${wrong} of ${input.length} values differ from JavaScript's)`,
  );
  process.exitCode = wrong === 0 ? 0 : 1;
}
