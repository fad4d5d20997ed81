// The team panel in the right sidebar.
const TEAM = 'outrider-team'
const openTeam = () => host.get('sidebarRight')?.openTab(TEAM)

function TeamPanel(props) {
  const { session, view, error } = useChat(props)
  const request = useRequest()
  const panel = (...content) => h('section', { className: 'or-team', 'aria-label': t('team'), tabIndex: 0 }, ...content)
  if (error) return panel(h(Problem, { text: error }))
  if (!view?.team.agents.length) return panel(h('p', { className: 'or-empty' }, t(session ? 'team.empty' : 'team.foreign')))

  const { agents, roles, total, budget } = view.team
  const stop = id => request.run(() => ask('stop', { id }, session))
  const spent = total.cost_usd ?? 0
  return panel(
    h('header', null,
      h('div', { className: 'or-line' },
        h('strong', { className: 'or-total' }, costOf(total)),
        h('span', { className: 'or-quiet or-grow' }, t('team.budget', { budget: dollars(budget) })),
        view.running && h(Button, { icon: 'stop', onClick: () => stop(null) }, t('team.stopAll'))),
      h(Meter, { value: spent, max: budget, label: t('team.spent'), tone: spent >= 0.8 * budget ? 'warn' : undefined }),
      h('p', { className: 'or-quiet' },
        t('team.usage', { tokens: tokensOf(total), cache: cacheOf(total), requests: total.requests.toLocaleString('en') }),
        total.unpriced_tokens > 0 && ` · ${t('team.unpriced', { tokens: compact.format(total.unpriced_tokens) })}`),
      h(Problem, { text: request.error })),
    h('h3', null, t('team.agents'), h('span', { className: 'or-quiet' }, agents.length)),
    h('ul', { 'aria-label': t('team.agents') },
      agents.map(agent => h(Member, { key: agent.id, agent, stop, language: t('language') }))),
    h('h3', null, t('team.byRole')),
    h(Table, {
      label: t('team.byRole'),
      headings: ['role', 'tokens', 'cached', 'cost'].map(key => t(key)),
      numbers: 1,
      rows: Object.entries(roles).map(([key, usage]) => ({ key, cells: [key, tokensOf(usage), cacheOf(usage), costOf(usage)] })),
    }))
}

const Member = React.memo(({ agent, stop }) => {
  const { id, role, label, status, action, reason, usage } = agent
  return h('li', { className: 'or-member', 'aria-level': agent.depth + 1, 'data-role': role, style: { '--depth': Math.min(agent.depth, 4) } },
    h('div', { className: 'or-line' },
      h('span', { className: 'or-strong' }, role),
      h('span', { className: 'or-clip or-grow', title: label }, label),
      h(Badge, { state: status }),
      action && h(IconButton, { icon: 'stop', label: t('team.stop', { agent: `${role} ${label}`.trim() }), onClick: () => stop(id) })),
    action && h('p', { className: 'or-clip or-action', title: action.subject },
      `doing.${action.kind}` in TEXTS.en ? t(`doing.${action.kind}`) : h('code', null, `${action.kind} ${action.subject}`)),
    h('div', { className: 'or-line or-quiet or-small' },
      h('span', { className: 'or-clip or-grow', title: agent.models.join(', ') }, agent.models.map(shortModel).join(', ')),
      usage.requests > 0 && h('span', { className: 'or-number' },
        t('team.member', { tokens: tokensOf(usage), cache: cacheOf(usage), cost: costOf(usage) }))),
    agent.fallbacks.map(({ failed, code, then }, n) =>
      h('p', { key: n, className: 'or-warning or-small' }, t('team.fallback', { failed: shortModel(failed), code, then: shortModel(then) }))),
    reason && status !== 'stopped' && h('p', { className: 'or-warning or-small' }, reason))
}, (before, after) => JSON.stringify(before) === JSON.stringify(after))

parts.push({
  what: 'the team panel',
  needs: ['sidebarRightTabs'],
  start(ctx) {
    const title = () => t('team')
    const icon = ({ size }) => h(Icon, { name: 'team', size: size ?? 24 })
    const guide = [{ id: TEAM, order: 5, title, description: () => t('team.about'), icon }]
    ctx.effect(() => ctx.sidebarRightTabs.register({ id: TEAM, kind: TEAM, title, guide }))
    place(ctx, 'sidebar.right.pane.tab', { key: TEAM }, TeamPanel)
  },
})
