// Settings → Roles.
import { useState } from 'react'
import { Card, div, h, p, small, span } from './elements.js'
import { Fallbacks } from './fallbacks.js'
import { useChatBehind } from './feed.js'
import { shortModel } from './format.js'
import { Field, Form, hasDraft, Page, useForm, usePage } from './forms.js'
import { about, ask, host, t } from './host.js'
import { place } from './slots.js'

async function load(chat) {
  const catalog = await host.ctx.get('remote.session')?.modelCatalog()
  return ask('roles', { default: catalog?.value?.default }, chat)
}

function RolesPage(props) {
  const chat = useChatBehind(props)
  const page = usePage(() => load(chat))
  const list = table =>
    page.data?.[table].map(entry => h(Role, { key: entry.name, table, entry, page }))
  return h(Page, { title: t('roles'), page },
    list('roles'),
    page.data && h('h3', null, t('categories')),
    list('categories'))
}

function Role({ table, entry, page }) {
  const [open] = useState(hasDraft(table, entry.name))
  const [opened, setOpened] = useState(open)
  const [first = t('disabled'), ...rest] = entry.routes.map(shortModel)
  const summary = [
    span('or-choice or-grow', span('or-strong', entry.name), small('', about(entry.description))),
    span('or-quiet or-small or-clip or-aside', first, rest.length > 0 && ` +${rest.length}`),
  ]
  return h(Card, { summary, 'data-name': entry.name, open, onToggle: () => setOpened(true) },
    opened && h(RoleForm, { table, entry, page }))
}

function RoleForm({ table, entry, page: { data, reload } }) {
  const form = useForm(table, entry, reload)
  const models = data.models.map(name => [name, shortModel(name)])
  const efforts = data.efforts.map(effort => [effort, effort])
  const usual = ['', t('default')]
  const same = ['', t('unchanged')]
  const field = (name, props) =>
    h(Field, { label: t(name), ...props, ...form.bind(...name.split('.')) })
  const { disabled, routes, overridden, notes } = entry
  const used = { models: routes.map(shortModel).join(' → ') }
  const fields = overridden.map(name => t(name)).join(', ')
  return h(Form, { form, label: entry.name },
    field('model', { choices: [usual, ['session', t('followSession')], ...models] }),
    field('effort', { choices: [usual, ...efforts] }),
    h(Fallbacks, { form, models }),
    field('ultrawork.model', { choices: [same, ...models] }),
    field('ultrawork.effort', { choices: [same, ...efforts] }),
    field('max_steps', { inputMode: 'numeric', placeholder: entry.max_steps }),
    div('or-wide or-quiet or-small',
      fields && p('or-warning', t('overridden', { fields })),
      p('', t(disabled ? 'disabled.hint' : 'inUse', used)),
      ...notes.map(text => p('', text))))
}

export const rolesPage = {
  what: 'the Roles settings',
  start(ctx) {
    const section = { id: 'outrider-roles', order: 31, label: () => t('roles') }
    place(ctx, 'settings.section', section, RolesPage)
  },
}
