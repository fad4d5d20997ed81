// The role picker in the composer.
import { Menu, Toast } from '@deepseek-ai/dsh-client-ui-primitives'
import { Fragment, useState } from 'react'
import { Button, h, small, span } from './elements.js'
import { useChat } from './feed.js'
import { shortModel } from './format.js'
import { about, ask, t } from './host.js'
import { Icon } from './icons.js'
import { useRequest } from './request.js'
import { place } from './slots.js'

const itemOf = ({ name, description, model }) => ({
  id: name,
  label: span('or-choice',
    span('or-line', span('or-grow', name), small('', shortModel(model))),
    h('small', { className: 'or-clip', title: about(description) }, about(description))),
})

function RolePicker(props) {
  const { session, view } = useChat(props)
  const [leads, setLeads] = useState(null) // while the menu is open
  const request = useRequest()
  if (!view?.role || session !== props.sessionId) return null

  const open = () => request.run(async () => setLeads(await ask('leads', {}, session)))
  const close = () => setLeads(null)
  const chip = {
    look: 'chip',
    icon: 'role',
    'aria-label': t('role.pick', { role: view.role }),
    'aria-haspopup': 'menu',
    'aria-expanded': leads !== null,
    onClick: leads ? close : open,
  }
  const menu = {
    open: leads !== null,
    anchor: h(Button, chip, span('or-clip', view.role), h(Icon, { name: 'down', size: 12 })),
    items: leads?.map(itemOf) ?? [],
    selectedId: view.role,
    side: 'top',
    portal: true,
    onClose: close,
    onSelect(role) {
      close()
      request.run(() => ask('role', { role }, session))
    },
  }
  return h(Fragment, null,
    h(Menu, menu),
    request.error && h(Toast, { text: request.error, holdMs: 8000, onDone: request.clear }))
}

export const picker = {
  what: 'the role picker',
  start(ctx) {
    place(ctx, 'conversation.input.left', { id: 'outrider-role', order: 50 }, RolePicker)
  },
}
