// The role picker in the composer.
function RolePicker(props) {
  const { session, view } = useChat(props)
  const [open, setOpen] = useState(false)
  const request = useRequest()
  const roles = Object.entries(view?.roles ?? {})
  if (!roles.length || session !== props.sessionId) return null

  const items = roles.map(([id, description]) => ({
    id,
    label: h('span', { className: 'or-choice' }, h('span', null, id), h('small', null, about(description))),
  }))
  const anchor = h(Button, {
    look: 'chip',
    icon: 'role',
    'aria-label': t('role.pick', { role: view.role }),
    'aria-haspopup': 'menu',
    'aria-expanded': open,
    onClick: () => setOpen(!open),
  }, h('span', { className: 'or-clip' }, view.role), h(Icon, { name: 'down', size: 12 }))

  function onSelect(role) {
    setOpen(false)
    request.run(() => ask('role', { role }, session))
  }

  return h(Fragment, null,
    h(UI.Menu, { open, anchor, items, onSelect, onClose: () => setOpen(false), selectedId: view.role, side: 'top', portal: true }),
    request.error && h(UI.Toast, { text: request.error, holdMs: 8000, onDone: request.clear }))
}

/** A built-in role's or category's description in the page's language, if it has a translation. */
const about = description => TEXTS[t('language')][description] ?? description

parts.push({
  what: 'the role picker',
  start: ctx => place(ctx, 'conversation.input.left', { id: 'outrider-role', order: 50 }, RolePicker),
})
