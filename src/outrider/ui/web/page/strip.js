// The strip above the composer. Unlike dsh's own to-do list, it lasts across turns.
import { Fragment, useEffect, useRef, useState } from 'react'
import { Attempts } from './attempts.js'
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
  const { session, view, error, away } = useChat(props)
  const [open, setOpen] = useState(false)
  const [comparing, setComparing] = useState(true)
  const request = useRequest()
  const line = useRef()
  useEffect(request.clear, [view?.running])
  useEffect(() => void (view?.running && setComparing(false)), [view?.running])
  if (error) return frame(h(Problem, { text: error }))
  if (!view || !(view.team.agents.length || view.status.planning || view.team.whole.requests)) {
    return null
  }

  const { items, outcome, round, planning, directions } = view.status
  const check = away ? null : view.status.check // nobody is watching the files
  const { warnings, files } = outcome
  const { attempts } = view
  const hasDetails = Boolean(items.length || check || warnings.length || files.length)
  const button = (text, method, params, look) => {
    function onClick() {
      line.current.focus() // the button may be about to go
      request.run(() => ask(method, params, session))
    }
    return h(Button, { key: text, disabled: request.busy, onClick, ...look }, t(text))
  }
  const detailsButton = {
    icon: open ? 'down' : 'up',
    label: t('details'),
    'aria-expanded': open,
    onClick: () => setOpen(!open),
  }
  const attemptsButton = {
    look: 'plain',
    'aria-expanded': comparing,
    onClick: () => setComparing(!comparing),
  }
  // dsh offers no way to stop a subagent that the user has spoken to.
  const direct = view.running && view.team.agents[0]?.status !== 'running'
  const stoppable = view.running && (direct || session !== props.sessionId)
  return frame(
    comparing && attempts.length > 0 && h(Attempts, { attempts }),
    open && hasDetails && h(Details, { ...view.status, check }),
    h(Ending, outcome),
    !open && check?.acceptable && h(Evidence, { evidence: check.evidence }),
    request.value && h(Travelled, { ...request.value, button }),
    h(Problem, { text: request.error }),
    div('or-line',
      div('or-line or-progress',
        planning && h(Badge, { state: 'planning' }),
        round && span('or-strong', t('round', { round: round[0], last: round[1] })),
        items.length > 0
          ? h(Progress, view.status)
          : clipped('or-quiet or-grow', warnings[0] ?? changed(files))),
      h('div', { className: 'or-line or-controls', ref: line, tabIndex: -1 },
        warnings.length > 0 &&
          h(Badge, { state: 'warning' }, t('warnings', { count: warnings.length })),
        check && h(Badge, { state: check.state, title: check.command, role: 'status' }),
        check?.acceptable && button('accept', 'accept', {}, { title: t('accept.hint') }),
        stoppable && button('approval.stop', 'stop', { id: null }, { icon: 'stop' }),
        directions.map(direction =>
          button(direction, 'travel', { direction }, { look: 'plain', icon: direction })),
        attempts.length > 0 &&
          h(Button, attemptsButton, t('attempts.count', { count: attempts.length })),
        h(TeamButton, view.team),
        hasDetails && h(IconButton, detailsButton))))
}

/** Why the latest turn ended, unless it ended well. */
function Ending({ status, reason }) {
  if (status === 'done' || status === 'verified') return null
  const said = { stopped: t('goOn'), interrupted: t('cutOff') }[status] ?? reason
  return h('p', { className: 'or-ending', role: 'status' }, h(Badge, { state: status }), said)
}

/** What an undo or a redo did. */
function Travelled({ direction, restored, left_alone: left, stuck, button }) {
  const done = restored.length ? `${direction}.done` : 'undo.nothing'
  return h('div', { className: 'or-reply', role: 'status' },
    p('', t(done, { files: restored.join(', ') })),
    ...Object.entries(left).map(([name, why]) => p('or-warning', t('undo.left', { name, why }))),
    stuck !== null && button('undo.force', 'travel', { direction, forced: stuck }))
}

const Evidence = ({ evidence }) =>
  h('dl', { className: 'or-evidence', tabIndex: evidence.length ? 0 : undefined },
    ...evidence.flatMap(({ kind, tests, count }) => [
      h('dt', null, t(`tests.${kind}`, { count })),
      ...tests.map(test => h('dd', null, h('code', null, test))),
      count > tests.length && h('dd', null, '…'),
    ]))

function TeamButton({ agents, whole }) {
  const count = agents.filter(agent => agent.status === 'running').length
  const label = t('team.open')
  const text = (count > 1 ? `${t('team.working', { count })} · ` : '') + spentOf(whole)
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
    check && h(Evidence, check),
    check?.output && h('pre', null, check.output))

export const strip = {
  what: 'the status strip',
  start: ctx => place(ctx, 'conversation.input.dock', { id: 'outrider-strip' }, Strip),
}
