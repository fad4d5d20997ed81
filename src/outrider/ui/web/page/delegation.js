// Settings → Delegation.
import { useId } from 'react'
import { Button, Card, div, h, Problem, span } from './elements.js'
import { Field, Form, Page, useForm, usePage } from './forms.js'
import { ask, t } from './host.js'
import { useRequest } from './request.js'
import { Runs } from './runs.js'
import { place } from './slots.js'
import { Variables } from './variables.js'

const PERMISSIONS = ['ask', 'allow', 'reject']
const TIMES = ['deadline', 'idle_timeout', 'keep_warm', 'grace']

function DelegationPage() {
  const page = usePage(() => ask('agents'))
  const { data, reload } = page
  return h(Page, { title: t('delegation'), page },
    data?.agents.map((agent, n) => h(Agent, { key: agent.name, agent, open: n === 0, reload })),
    data && h(Runs, { runs: data.runs }))
}

function Agent({ agent, open, reload }) {
  const { name, models, settings } = agent
  const form = useForm('agents', agent, reload)
  const list = useId()
  const field = (key, props) => h(Field, { label: t(key), ...props, ...form.bind(key) })
  const choices = PERMISSIONS.map(value => [value, t(`permission.${value}`)])
  return h(Card, { summary: [span('or-strong or-grow', name)], 'data-name': name, open },
    h(Form, { form, label: name },
      h('datalist', { id: list }, models.map(value => h('option', { key: value, value }))),
      field('model', { list, placeholder: t('ownChoice') }),
      field('small_model', { list, placeholder: t('ownChoice') }),
      h(Probes, { name, reload, unsaved: form.edits.length > 0 }),
      field('permission', { choices, hint: t('permission.hint') }),
      field('directory', { placeholder: t('directory.hint') }),
      field('command', { wide: true }),
      ...TIMES.map(key => field(key, { inputMode: 'decimal' })),
      h(Variables, { form, saved: settings.env })))
}

function Probes({ name, reload, unsaved }) {
  const { run, done, busy, value, error } = useRequest()
  const failure = value?.failure
  const health = () => ask('health', { name }).finally(reload)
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
    div('or-line', ...buttons),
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
