// The strip above the composer. Unlike dsh's own to-do list, it lasts across turns.
import { Fragment, useEffect, useState } from 'react'
import { Badge, Button, clipped, div, h, IconButton, Meter, p, Problem, span } from './elements.js'
import { useChat } from './feed.js'
import { spentOf } from './format.js'
import { ask, t } from './host.js'
import { Icon } from './icons.js'
import { useRequest } from './request.js'
import { place } from './slots.js'
import { openTeam } from './team.js'

const frame = (...content) =>
  h('section', { className: 'or-dock', 'aria-label': t('strip') }, div('or-strip', ...content))

const changed = files => (files.length ? t('changed', { files: files.join(', ') }) : '')

function Strip(props) {
  const { session, view, error } = useChat(props)
  const [open, setOpen] = useState(false)
  const undoing = useRequest()
  useEffect(undoing.clear, [view?.running])
  if (error) return frame(h(Problem, { text: error }))
  if (!view || !(view.team.agents.length || view.status.planning)) return null

  const { items, check, outcome, round, planning, directions } = view.status
  const { warnings, files } = outcome
  const hasDetails = Boolean(items.length || check || warnings.length || files.length)
  const undoButton = direction => h(Button, {
    look: 'plain',
    icon: direction,
    disabled: undoing.busy,
    onClick: () => undoing.run(() => ask(direction, {}, session)),
  }, t(direction))
  const detailsButton = {
    icon: open ? 'down' : 'up',
    label: t('details'),
    'aria-expanded': open,
    onClick: () => setOpen(!open),
  }
  return frame(
    open && hasDetails && h(Details, view.status),
    // A call for review is left out once the files have changed, or the user has accepted them.
    (outcome.status !== 'needs-review' || check?.state === outcome.status) && h(Ending, outcome),
    undoing.value && h('p', { className: 'or-reply', role: 'status' }, undoing.value),
    h(Problem, { text: undoing.error }),
    div('or-line',
      div('or-line or-progress',
        planning && h(Badge, { state: 'planning' }),
        round && span('or-strong', t('round', { round: round[0], last: round[1] })),
        items.length > 0
          ? h(Progress, view.status)
          : clipped('or-quiet or-grow', warnings[0] ?? changed(files))),
      div('or-line or-controls',
        warnings.length > 0 &&
          h(Badge, { state: 'warning' }, t('warnings', { count: warnings.length })),
        check && h(Badge, { state: check.state, title: check.command, role: 'status' }),
        ...directions.map(undoButton),
        h(TeamButton, view.team),
        hasDetails && h(IconButton, detailsButton))))
}

/** Why the latest turn ended, unless it ended well. */
function Ending({ status, reason }) {
  if (status === 'done' || status === 'verified') return null
  return h('p', { className: 'or-ending', role: 'status' },
    h(Badge, { state: status }),
    status !== 'stopped' && reason)
}

function TeamButton({ agents, total }) {
  const count = agents.filter(agent => agent.status === 'running').length
  const label = t('team.open')
  const text = (count > 1 ? `${t('team.working', { count })} · ` : '') + spentOf(total)
  const names = { title: label, 'aria-label': `${label}: ${text}` }
  return h(Button, { look: 'plain', icon: 'team', onClick: openTeam, ...names }, text)
}

function Progress({ plan, items }) {
  const left = items.filter(item => item.status !== 'completed')
  const next = left.find(item => item.status === 'in_progress') ?? left[0]
  const done = items.length - left.length
  const label = t(plan ? 'plan' : 'todos')
  return h(Fragment, null,
    h('span', { className: 'or-strong', title: plan }, `${label} ${done}/${items.length}`),
    h(Meter, { value: done, max: items.length, label }),
    clipped('or-quiet or-grow', next?.content))
}

const Item = ({ content, status }) =>
  h('li', { 'data-state': status },
    h('span', { role: 'img', 'aria-label': t(`item.${status}`) }, h(Icon, { name: status })),
    content)

const Details = ({ plan, items, check, outcome: { files, warnings } }) =>
  h('div', { className: 'or-details', tabIndex: 0 },
    plan && p('or-strong', plan),
    items.length > 0 && h('ul', null, ...items.map(item => h(Item, item))),
    files.length > 0 && p('', changed(files)),
    ...warnings.map(text => p('or-warning', text)),
    check && p('', t(`check.${check.state}`), ' ', h('code', null, check.command)),
    check?.summary && p('', check.summary),
    check?.output && h('pre', null, check.output))

export const strip = {
  what: 'the status strip',
  start: ctx => place(ctx, 'conversation.input.dock', { id: 'outrider-strip' }, Strip),
}
