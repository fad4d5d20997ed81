// Settings → Delegation.
const TIMES = ['deadline', 'idle_timeout', 'keep_warm', 'grace']

function DelegationPage() {
  const page = usePage(() => ask('agents'))
  return h(Page, { title: t('delegation'), page },
    page.data?.agents.map((agent, n) => h(OutsideAgent, { key: agent.name, agent, first: n === 0, reload: page.reload })),
    page.data && h(Runs, { runs: page.data.runs }))
}

function OutsideAgent({ agent, first, reload }) {
  const form = useForm('agents', agent, reload)
  const list = useId()
  const model = key => h(Field, { label: t(key), list, placeholder: t('ownChoice'), ...form.bind(key) })
  const permissions = ['ask', 'allow', 'reject'].map(value => [value, t(`permission.${value}`)])
  return h('details', { className: 'or-card', 'data-name': agent.name, open: first },
    h('summary', { className: 'or-line' }, h('span', { className: 'or-strong or-grow' }, agent.name), h(Icon, { name: 'down' })),
    h(Form, { form, label: agent.name },
      h('datalist', { id: list }, agent.models.map(value => h('option', { key: value, value }))),
      model('model'),
      model('small_model'),
      h(Probes, { agent, reload, unsaved: form.edits.length > 0 }),
      h(Field, { label: t('permission'), choices: permissions, hint: t('permission.hint'), ...form.bind('permission') }),
      h(Field, { label: t('directory'), placeholder: t('directory.hint'), ...form.bind('directory') }),
      h(Field, { label: t('command'), wide: true, ...form.bind('command') }),
      TIMES.map(key => h(Field, { key, label: t(key), inputMode: 'decimal', ...form.bind(key) })),
      h(Variables, { form, saved: agent.settings.env })))
}

function Probes({ agent: { name }, reload, unsaved }) {
  const request = useRequest()
  const { done, busy, value } = request
  const health = () => ask('health', { name }).finally(reload)
  const probes = { health, test: () => ask('try', { name }), refresh: health }
  const facts = value && { ...value, count: value.models?.length, seconds: value.seconds?.toFixed(1), model: value.model ?? t('ownChoice') }
  return h('div', { className: 'or-field or-wide' },
    h('div', { className: 'or-line' }, Object.entries(probes).map(([key, probe]) =>
      h(Button, { key, disabled: unsaved || Boolean(busy), onClick: () => request.run(probe, key) }, t(`probe.${key}`)))),
    h(Problem, { text: request.error ?? (value?.failure && `${value.failure.category}: ${value.failure.message}`) }),
    h('small', { className: 'or-quiet', role: 'status' },
      unsaved ? t('probe.unsaved') : busy ? t('probe.busy') : value && !value.failure ? t(`probe.${done}.ok`, facts) : t('probe.hint')))
}

function Variables({ form, saved }) {
  const [name, setName] = useState('')
  const touched = form.edits.filter(({ key }) => key[0] === 'env').map(({ key }) => key[1])
  const names = [...new Set([...Object.keys(saved), ...touched])].filter(key => form.value('env', key) !== null)
  const add = () => (name.trim() && form.set(['env', name.trim()], ''), setName(''))
  const onKeyDown = event => event.key === 'Enter' && (event.preventDefault(), add())
  return h('fieldset', { className: 'or-field or-wide' },
    h('legend', null, t('env')),
    names.map(key => h('div', { key, className: 'or-line' },
      h('code', { className: 'or-clip or-name' }, key),
      h('input', {
        className: 'or-grow',
        type: 'password',
        autoComplete: 'new-password',
        'aria-label': key,
        autoFocus: !(key in saved),
        placeholder: key in saved ? t('env.hidden') : '',
        ...form.bind('env', key),
        value: touched.includes(key) ? form.value('env', key) : '',
      }),
      h(IconButton, { icon: 'remove', label: t('remove', { name: key }), onClick: () => form.set(['env', key], null) }))),
    h('div', { className: 'or-line' },
      h('input', { className: 'or-grow', 'aria-label': t('env.name'), placeholder: t('env.name'), value: name, onKeyDown, onChange: event => setName(event.target.value) }),
      h(Button, { disabled: !name.trim(), onClick: add }, t('add'))))
}

function Runs({ runs }) {
  const rows = runs.map(({ id, role, label, status, started, detail }) => ({
    key: id,
    cells: [
      h('div', { className: 'or-choice' },
        h('span', null, label),
        h('small', null, [new Date(started * 1000).toLocaleString(t('language')), role, detail.model].filter(Boolean).join(' · ')),
        h('small', null, detail.remote_session),
        detail.failure && h('span', { className: 'or-warning or-small' }, detail.failure)),
      h(Badge, { state: status ?? 'unfinished' }),
      `${detail.seconds.toFixed(1)} s`,
      detail.tool_calls,
      tokensOf(detail),
      detail.cost_usd ? dollars(detail.cost_usd) : '–',
    ],
  }))
  const headings = ['task', 'outcome', 'time', 'toolCalls', 'tokens', 'cost'].map(key => t(key))
  return h(Fragment, null,
    h('h3', null, t('runs')),
    runs.length ? h(Table, { label: t('runs'), headings, rows, numbers: 2 }) : h('p', { className: 'or-quiet' }, t('runs.none')))
}

parts.push({
  what: 'the Delegation settings',
  start: ctx => place(ctx, 'settings.section', { id: 'outrider-delegation', order: 32, label: () => t('delegation') }, DelegationPage),
})
