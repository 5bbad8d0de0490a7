export function number(value: number, decimals = 0): string {
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export function percent(share: number, decimals = 0): string {
  return `${number(share * 100, decimals)}%`;
}
