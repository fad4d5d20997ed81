// Numbers and names as the page shows them.
import { t } from './host.js'

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 })

export const compact = number => COMPACT.format(number)

export function dollars(amount) {
  if (amount > 0 && amount < 0.0001) return '<$0.0001'
  return `$${amount.toFixed(amount >= 0.1 || amount === 0 ? 2 : 4)}`
}

export const tokensOf = usage => compact(usage.input_tokens + usage.output_tokens)

export const cacheOf = usage =>
  `${Math.round((100 * usage.cached_tokens) / (usage.input_tokens || 1))}%`

export function costOf(usage) {
  if (usage.cost_usd === null) return t('unpriced')
  return dollars(usage.cost_usd) + (usage.unpriced_tokens ? '+' : '')
}

/** Where no model has a price, as with a local one, tokens stand for the cost. */
export const spentOf = usage =>
  usage.cost_usd === null ? t('tokenCount', { tokens: tokensOf(usage) }) : costOf(usage)

export const shortModel = name => name.replace(/^deepseek-official\//, '')
