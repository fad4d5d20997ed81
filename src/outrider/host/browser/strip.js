// The strip above the composer. Unlike dsh's own to-do list, it lasts across turns.
const ENDED_WELL = ['done', 'verified']

function Strip(props) {
  const { session, view, error } = useChat(props)
  const [open, setOpen] = useState(false)
  const undo = useRequest()
  useEffect(undo.clear, [session, view?.running])
  const frame = (...content) =>
    h('section', { className: 'or-dock', 'aria-label': t('strip') }, h('div', { className: 'or-strip' }, ...content))
  if (error) return frame(h(Problem, { text: error }))
  if (!view || !(view.team.agents.length || view.status.planning)) return null

  const { items, check, outcome, round, planning } = view.status
  const hasDetails = items.length > 0 || Boolean(check) || outcome.warnings.length > 0 || outcome.files.length > 0
  const busy = view.team.agents.filter(agent => agent.status === 'running').length
  return frame(
    open && hasDetails && h(StripDetails, view.status),
    !ENDED_WELL.includes(outcome.status) && h('p', { className: 'or-ending', role: 'status' },
      h(Badge, { state: outcome.status }), outcome.status !== 'stopped' && outcome.reason),
    undo.value && h('p', { className: 'or-reply', role: 'status' }, undo.value),
    h(Problem, { text: undo.error }),
    h('div', { className: 'or-line' },
      planning && h(Badge, { state: 'planning' }),
      round && h('span', { className: 'or-strong' }, t('round', { round: round[0], last: round[1] })),
      items.length > 0 && h(Progress, view.status),
      check && h(Badge, { state: check.state, title: check.command, role: 'status' }),
      outcome.warnings.length > 0 && h(Badge, { state: 'warning' }, t('warnings', { count: outcome.warnings.length })),
      !items.length && h('span', { className: 'or-clip or-quiet or-grow' },
        outcome.warnings[0] ?? (outcome.files.length ? t('changed', { files: outcome.files.join(', ') }) : '')),
      view.status.undo && h(Button, {
        look: 'plain',
        icon: 'undo',
        disabled: Boolean(undo.busy),
        onClick: () => undo.run(() => ask('undo', {}, session)),
      }, t(view.status.undo === 'undo' ? 'redo' : 'undo')),
      h(Button, { look: 'plain', icon: 'team', 'aria-label': t('team.open'), title: t('team.open'), onClick: openTeam },
        busy > 1 && `${t('team.working', { count: busy })} · `, costOf(view.team.total)),
      hasDetails && h(IconButton, { icon: open ? 'down' : 'up', label: t('details'), 'aria-expanded': open, onClick: () => setOpen(!open) })))
}

function Progress({ plan, items }) {
  const done = items.filter(item => item.status === 'completed').length
  const next = items.find(item => item.status === 'in_progress') ?? items.find(item => item.status !== 'completed')
  const label = t(plan ? 'plan' : 'todos')
  return h(Fragment, null,
    h('span', { className: 'or-strong', title: plan }, `${label} ${done}/${items.length}`),
    h(Meter, { value: done, max: items.length, label }),
    h('span', { className: 'or-clip or-quiet or-grow' }, next?.content))
}

function StripDetails({ plan, items, check, outcome }) {
  return h('div', { className: 'or-details', tabIndex: 0 },
    plan && h('p', { className: 'or-strong' }, plan),
    items.length > 0 && h('ul', null, items.map(({ content, status }, n) =>
      h('li', { key: n, 'data-state': status },
        h('span', { role: 'img', 'aria-label': t(`item.${status}`) }, h(Icon, { name: status })), content))),
    outcome.files.length > 0 && h('p', null, t('changed', { files: outcome.files.join(', ') })),
    check && h('p', null, t(`check.${check.state}`), ' ', h('code', null, check.command)),
    check?.output && h('pre', null, check.output),
    outcome.warnings.map(text => h('p', { key: text, className: 'or-warning' }, text)))
}

parts.push({
  what: 'the status strip',
  start: ctx => place(ctx, 'conversation.input.dock', { id: 'outrider-strip' }, Strip),
})
