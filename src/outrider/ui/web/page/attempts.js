// The attempts that a chat began with, on the command line or through the Python API.
import { Badge, div, h, p, small, span, Table } from './elements.js'
import { costOf, shortModel } from './format.js'
import { t } from './host.js'

const COLUMNS = ['attempt', 'verdict', 'fixed', 'failing', 'size', 'cost']
const NONE = '–'

function rowOf(attempt) {
  const { number, size, fails_tests_of: others } = attempt
  const notes = [
    attempt.weakened && t('attempt.weakened'),
    others.length > 0 && t('attempt.fails', { numbers: others.join(', ') }),
  ]
  const cells = [
    div('',
      `${number} · ${shortModel(attempt.model) || NONE}`,
      attempt.applied && span('or-strong or-applied', t('attempt.applied')),
      ...notes.map(note => note && small('', note))),
    h(Badge, { state: attempt.status ?? 'unfinished' }),
    attempt.fixed ?? NONE,
    attempt.broken ?? NONE,
    size ? `+${size[0]} −${size[1]}` : attempt.unchanged ? t('attempt.unchanged') : NONE,
    costOf(attempt.usage),
  ]
  return { key: number, cells }
}

export const Attempts = ({ attempts }) =>
  h('div', { className: 'or-details or-attempts', tabIndex: 0 },
    h(Table, { label: t('attempts'), columns: COLUMNS, rows: attempts.map(rowOf), numbers: 2 }),
    !attempts.some(attempt => attempt.applied) && p('', t('attempts.none')))
