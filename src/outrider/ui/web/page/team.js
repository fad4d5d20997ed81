// The team panel in the right sidebar.
import { memo, useRef } from 'react'
import {
  Badge, Button, clipped, div, h, IconButton, Meter, p, Problem, span, Table,
} from './elements.js'
import { useChat } from './feed.js'
import { cacheOf, compact, costOf, dollars, shortModel, spentOf, tokensOf } from './format.js'
import { ask, host, t } from './host.js'
import { Icon } from './icons.js'
import { useRequest } from './request.js'
import { place } from './slots.js'

const TEAM = 'outrider-team'
const MAX_INDENT = 4

export const openTeam = () => host.ctx.get('sidebarRight')?.openTab(TEAM)

function TeamPanel(props) {
  const { session, view, error } = useChat(props)
  const request = useRequest()
  const ref = useRef()
  const panel = (...content) =>
    h('section', { className: 'or-team', 'aria-label': t('team'), tabIndex: 0, ref }, ...content)
  if (error) return panel(h(Problem, { text: error }))
  if (!session) return panel(p('or-empty', t('team.foreign')))
  if (!view?.team.agents.length && !view?.team.whole.requests) {
    return panel(view && p('or-empty', t('team.empty')))
  }

  function stop(id) {
    ref.current.focus({ preventScroll: true }) // the button is about to go
    request.run(() => ask('stop', { id }, session))
  }

  const { agents, roles } = view.team
  const language = t('language') // a member is drawn again only if its props change
  const rows = Object.entries(roles).map(([key, usage]) => ({
    key,
    cells: [key, tokensOf(usage), cacheOf(usage), costOf(usage)],
  }))
  const columns = ['role', 'tokens', 'cached', 'cost']
  return panel(
    h(Total, { ...view.team, running: view.running, stop, error: request.error }),
    h('h3', null, t('team.agents'), span('or-quiet', agents.length)),
    h('ul', { 'aria-label': t('team.agents') },
      agents.map(agent => h(SteadyMember, { key: agent.id, agent, stop, language }))),
    h('h3', null, t('team.byRole')),
    h(Table, { label: t('team.byRole'), columns, rows, numbers: 1 }))
}

function Total({ whole: total, carried, budget, running, stop, error }) {
  const { unit, spent, limit, near } = budget
  const amount = unit === 'dollars' ? dollars(limit) : compact(limit)
  const count = total.requests.toLocaleString('en')
  const requests = t(total.requests === 1 ? 'team.request' : 'team.requests', { count })
  const unpriced = t('team.unpriced', { tokens: compact(total.unpriced_tokens) })
  return h('header', null,
    div('or-line',
      h('strong', { className: 'or-total' }, spentOf(total)),
      clipped('or-quiet or-grow', t(`team.budget.${unit}`, { amount })),
      running && h(Button, { icon: 'stop', onClick: () => stop(null) }, t('team.stopAll'))),
    h(Meter, { value: spent, max: limit, label: t('team.spent'), warn: near }),
    p('or-quiet',
      t('team.usage', { tokens: tokensOf(total), cache: cacheOf(total), requests }),
      total.unpriced_tokens > 0 && ` · ${unpriced}`),
    carried.requests > 0 && p('or-quiet', t('team.carried', { spent: spentOf(carried) })),
    h(Problem, { text: error }))
}

function Member({ agent, stop }) {
  const { id, depth, role, label, status, action, reason, models, fallbacks, usage } = agent
  const position = {
    'aria-level': depth + 1,
    'data-role': role,
    style: { '--depth': Math.min(depth, MAX_INDENT) },
  }
  const stopLabel = t('team.stop', { agent: `${role} ${label}`.trim() })
  const spent = { tokens: tokensOf(usage), cache: cacheOf(usage), cost: costOf(usage) }
  return h('li', { className: 'or-member', ...position },
    div('or-line',
      span('or-strong', role),
      clipped('or-grow', label),
      h(Badge, { state: status }),
      action && h(IconButton, { icon: 'stop', label: stopLabel, onClick: () => stop(id) })),
    action && h(Action, action),
    div('or-line or-quiet or-small',
      clipped('or-grow', models.map(shortModel).join(', ')),
      usage.requests > 0 && span('or-number', t('team.member', spent))),
    ...fallbacks.map(({ failed, code, next }) =>
      p('or-warning or-small',
        t('team.fallback', { failed: shortModel(failed), code, next: shortModel(next) }))),
    reason && status !== 'stopped' && p('or-warning or-small', reason))
}

const SteadyMember = memo(Member, (old, next) => JSON.stringify(old) === JSON.stringify(next))

const Action = ({ kind, subject }) =>
  h('p', { className: 'or-clip or-action', title: subject },
    kind === 'tool' ? h('code', null, subject) : subject || t(`doing.${kind}`))

export const teamPanel = {
  what: 'the team panel',
  needs: ['sidebarRightTabs'],
  start(ctx) {
    const title = () => t('team')
    const icon = ({ size }) => h(Icon, { name: 'team', size: size ?? 24 })
    const guide = [{ id: TEAM, order: 5, title, description: () => t('team.about'), icon }]
    ctx.effect(() => ctx.sidebarRightTabs.register({ id: TEAM, kind: TEAM, title, guide }))
    place(ctx, 'sidebar.right.pane.tab', { key: TEAM }, TeamPanel)
  },
}
