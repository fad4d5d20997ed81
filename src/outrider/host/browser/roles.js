// Settings → Roles.
function RolesPage() {
  const page = usePage(async () => {
    const catalog = await host.get('remote.session')?.modelCatalog()
    return ask('roles', { default: catalog?.value?.default })
  })
  const list = table => h(Fragment, { key: table },
    table === 'categories' && h('h3', null, t('categories')),
    page.data[table].map(entry => h(RoleRow, { key: entry.name, table, entry, page })))
  return h(Page, { title: t('roles'), page }, page.data && ['roles', 'categories'].map(list))
}

function RoleRow({ table, entry, page }) {
  const [opened, setOpened] = useState(false)
  const [first = '', ...rest] = entry.routes.map(shortModel)
  return h('details', { className: 'or-card', 'data-name': entry.name, onToggle: () => setOpened(true) },
    h('summary', { className: 'or-line' },
      h('span', { className: 'or-choice or-grow' }, h('span', { className: 'or-strong' }, entry.name), h('small', null, about(entry.description))),
      h('span', { className: 'or-quiet or-small', title: entry.routes.join(' → ') }, first, rest.length > 0 && ` +${rest.length}`),
      h(Icon, { name: 'down' })),
    opened && h(RoleForm, { table, entry, page }))
}

function RoleForm({ table, entry, page: { data, reload } }) {
  const form = useForm(table, entry, reload)
  const models = data.models.map(name => [name, shortModel(name)])
  const efforts = data.efforts.map(effort => [effort, effort])
  const usual = ['', t('default')]
  const same = ['', t('unchanged')]
  return h(Form, { form, label: entry.name },
    h(Field, { label: t('model'), choices: [usual, ['session', t('followSession')], ...models], ...form.bind('model') }),
    h(Field, { label: t('effort'), choices: [usual, ...efforts], ...form.bind('effort') }),
    h(Fallbacks, { form, models }),
    h(Field, { label: t('ultrawork.model'), choices: [same, ...models], ...form.bind('ultrawork', 'model') }),
    h(Field, { label: t('ultrawork.effort'), choices: [same, ...efforts], ...form.bind('ultrawork', 'effort') }),
    h(Field, { label: t('maxSteps'), inputMode: 'numeric', placeholder: entry.max_steps, ...form.bind('max_steps') }),
    h('div', { className: 'or-wide or-quiet or-small' },
      h('p', null, t('inUse', { models: entry.routes.map(shortModel).join(' → ') })),
      entry.notes.map(note => h('p', { key: note }, note))))
}

function Fallbacks({ form, models }) {
  const own = form.value('fallbacks')
  const chain = own ?? []
  const set = value => form.set(['fallbacks'], value)
  const swapped = (a, b) => chain.with(a, chain[b]).with(b, chain[a])
  const unused = models.filter(([name]) => !chain.includes(name))
  const [adding, setAdding] = useState(null)
  const button = useRef()
  const close = () => (setAdding(null), button.current.querySelector('button').focus())
  return h('fieldset', { className: 'or-field or-wide' },
    h('legend', null, t('fallbacks')),
    h('ol', null, chain.map((model, n) =>
      h('li', { key: model, className: 'or-line' },
        h('span', { className: 'or-quiet' }, n + 1),
        h('span', { className: 'or-clip or-grow' }, shortModel(model)),
        h(IconButton, { icon: 'up', label: t('moveUp', { model }), disabled: n === 0, onClick: () => set(swapped(n, n - 1)) }),
        h(IconButton, { icon: 'down', label: t('moveDown', { model }), disabled: n === chain.length - 1, onClick: () => set(swapped(n, n + 1)) }),
        h(IconButton, { icon: 'remove', label: t('remove', { name: model }), onClick: () => set(chain.toSpliced(n, 1)) })))),
    adding !== null && h('div', { className: 'or-line or-adding' },
      h('select', { className: 'or-grow', autoFocus: true, 'aria-label': t('fallbacks.new'), value: adding, onChange: event => setAdding(event.target.value) },
        unused.map(([value, text]) => h('option', { key: value, value }, text))),
      h(Button, { onClick: () => (set([...chain, adding]), close()) }, t('add')),
      h(IconButton, { icon: 'remove', label: t('fallbacks.cancel'), onClick: close })),
    h('div', { className: 'or-line', ref: button },
      h(Button, { disabled: !unused.length, onClick: () => setAdding(unused[0][0]) }, t('fallbacks.add')),
      h(Button, { look: 'plain', onClick: () => set(own ? null : []) }, t(own ? 'fallbacks.reset' : 'fallbacks.clear')),
      !chain.length && h('span', { className: 'or-quiet or-small' }, t(own ? 'fallbacks.none' : 'fallbacks.usual'))))
}

parts.push({
  what: 'the Roles settings',
  start: ctx => place(ctx, 'settings.section', { id: 'outrider-roles', order: 31, label: () => t('roles') }, RolesPage),
})
