// The history of outside agents' runs.
import { Fragment, useEffect } from 'react'
import { Badge, div, h, p, small, span, Table } from './elements.js'
import { dollars, tokensOf } from './format.js'
import { usePage } from './forms.js'
import { ask, t } from './host.js'

const REFRESH = 2000
const COLUMNS = ['task', 'outcome', 'time', 'toolCalls', 'tokens', 'cost']

function rowOf({ id, role, label, status, started, seconds, detail }) {
  const style = { dateStyle: 'medium', timeStyle: 'short' }
  const when = new Date(started * 1000).toLocaleString(t('language'), style)
  const task = div('or-choice',
    span('', label),
    small('', [when, role, detail.model].filter(Boolean).join(' · ')),
    small('', detail.remote_session),
    detail.failure && span('or-warning or-small', detail.failure))
  const cells = [
    task,
    h(Badge, { state: status }),
    `${seconds.toFixed(1)} s`,
    detail.tool_calls,
    tokensOf(detail),
    detail.cost_usd ? dollars(detail.cost_usd) : '–',
  ]
  return { key: id, cells }
}

export function Runs() {
  const { data: runs, reload } = usePage(() => ask('runs'))
  useEffect(() => {
    const timer = setInterval(reload, REFRESH)
    return () => clearInterval(timer)
  }, [])
  if (!runs) return null
  return h(Fragment, null,
    h('h3', null, t('runs')),
    runs.length
      ? h(Table, { label: t('runs'), columns: COLUMNS, rows: runs.map(rowOf), numbers: 2 })
      : p('or-quiet', t('runs.none')))
}
