// Settings → Delegation.
import { useEffect, useId, useState } from 'react'
import { Button, Card, div, h, Problem, span } from './elements.js'
import { useChatBehind } from './feed.js'
import { Field, Form, Page, useForm, usePage } from './forms.js'
import { ask, t } from './host.js'
import { useRequest } from './request.js'
import { Runs } from './runs.js'
import { place } from './slots.js'
import { Variables } from './variables.js'

const PERMISSIONS = ['ask', 'allow', 'reject']
const TIMES = ['deadline', 'idle_timeout', 'keep_warm', 'grace']

function DelegationPage(props) {
  const chat = useChatBehind(props)
  const page = usePage(() => ask('agents'))
  const { data, reload } = page
  return h(Page, { title: t('delegation'), page },
    data?.agents.map((agent, n) => h(Agent, { key: agent.name, agent, first: !n, reload, chat })),
    data && h(NewAgent, { reload }),
    data && h(Runs))
}

/** Some of what a form holds is no setting, and goes beside its edits. */
const sending = (apart, fixed) => edits => ({
  ...fixed,
  [apart]: edits.find(({ key }) => key[0] === apart)?.value ?? fixed[apart],
  edits: edits.filter(({ key }) => key[0] !== apart),
})

function Agent({ agent, first, reload, chat }) {
  const { name, models, settings, removable } = agent
  const form = useForm('agents', agent, reload, sending('variables', { name }))
  const [open] = useState(first || form.edits.length > 0)
  const list = useId()
  const field = (key, props) => h(Field, { label: t(key), ...props, ...form.bind(key) })
  const choices = PERMISSIONS.map(value => [value, t(`permission.${value}`)])
  const removing = form.value() === null
  const remove = () => form.set([], null)
  return h(Card, { summary: [span('or-strong or-grow', name)], 'data-name': name, open },
    h(Form, { form, label: name },
      h('datalist', { id: list }, models.map(value => h('option', { key: value, value }))),
      field('model', { list, placeholder: t('ownChoice') }),
      field('small_model', { list, placeholder: t('ownChoice') }),
      h(Probes, { name, reload, chat, unsaved: form.edits.length > 0 }),
      field('permission', { choices, hint: t('permission.hint') }),
      field('directory', { placeholder: t('directory.hint') }),
      field('command', { wide: true }),
      ...TIMES.map(key => field(key, { inputMode: 'decimal' })),
      h(Variables, { form, saved: settings.env }),
      removable && div('or-line or-wrap or-wide',
        h(Button, { disabled: removing, onClick: remove }, t('remove', { name })),
        removing && span('or-warning', t('agent.removing')))))
}

function NewAgent({ reload }) {
  const form = useForm('agents', { name: '' }, reload, sending('name', { name: '', new: true }))
  const [open] = useState(form.edits.length > 0)
  const field = (key, props) => h(Field, { label: t(key), ...props, ...form.bind(key) })
  return h(Card, { summary: [span('or-grow', t('agent.add'))], open },
    h(Form, { form, label: t('agent.add') },
      field('name'),
      field('command', { hint: t('agent.hint') })))
}

function Probes({ name, reload, chat, unsaved }) {
  const { run, clear, done, busy, value, error } = useRequest()
  useEffect(clear, [unsaved]) // the result was about other settings
  const failure = value?.failure
  const health = () => ask('health', { name }, chat).finally(reload)
  const probes = { health, test: () => ask('try', { name }), refresh: health }
  const buttons = Object.entries(probes).map(([key, probe]) =>
    h(Button, { disabled: unsaved || busy, onClick: () => run(probe, key) }, t(`probe.${key}`)))

  function status() {
    if (unsaved) return t('probe.unsaved')
    if (busy) return t('probe.busy')
    if (!value || failure) return t('probe.hint')
    return t(`probe.${done}.ok`, {
      version: value.version,
      model: value.model ?? t('ownChoice'),
      count: value.models?.length,
      seconds: value.seconds?.toFixed(1),
    })
  }

  return div('or-field or-wide',
    div('or-line or-wrap', ...buttons),
    h(Problem, { text: error ?? (failure && `${failure.category}: ${failure.message}`) }),
    h('small', { className: 'or-quiet', role: 'status' }, status()))
}

export const delegationPage = {
  what: 'the Delegation settings',
  start(ctx) {
    const section = { id: 'outrider-delegation', order: 32, label: () => t('delegation') }
    place(ctx, 'settings.section', section, DelegationPage)
  },
}
