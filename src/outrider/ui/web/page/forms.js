// What the two settings pages share. The sidecar validates and saves; these only collect edits.
import { useEffect, useId, useState } from 'react'
import { Badge, Button, div, h, p, Problem, small } from './elements.js'
import { ask, t } from './host.js'
import { Icon } from './icons.js'
import { useReconnect, useRequest } from './request.js'

/** Unsaved edits by form. They outlive it, as dsh drops a section that is not shown. */
const drafts = new Map()

export const hasDraft = (table, name) => Object.keys(drafts.get(`${table} ${name}`) ?? {}).length > 0

/** Loads a page's data, and gives it with a function that loads it again. */
export function usePage(load) {
  const [state, setState] = useState({})

  async function reload() {
    try {
      setState({ data: await load() })
    } catch (error) {
      setState(({ data }) => ({ data, error: error.message }))
    }
  }

  useEffect(() => void reload(), [])
  useReconnect(reload)
  return { ...state, reload }
}

export const Page = ({ title, page, children }) =>
  h('section', { className: 'or-page', 'aria-label': title },
    h('h2', null, title),
    page.data && p('or-quiet', t('settings.file', { file: page.data.file })),
    h(Problem, { text: page.error }),
    children)

/** Only what the user touched is sent, so a hidden secret is never written back. */
export function useForm(table, { name, settings }, reload, send = edits => ({ name, edits })) {
  const id = `${table} ${name}`
  const [touched, show] = useState(drafts.get(id) ?? {})
  const request = useRequest()
  const edits = Object.values(touched)

  function setTouched(change) {
    drafts.set(id, change(drafts.get(id) ?? {}))
    show(drafts.get(id))
  }

  function value(...key) {
    if (key in touched) return touched[key].value
    return key.reduce((inner, part) => inner?.[part], settings)
  }

  function set(key, value) {
    request.clear()
    setTouched(earlier => ({ ...earlier, [key]: { key, value } }))
  }

  function bind(...key) {
    return { value: value(...key) ?? '', onChange: event => set(key, event.target.value) }
  }

  function forget(which) {
    setTouched(now => Object.fromEntries(Object.entries(now).filter(([, edit]) => !which(edit))))
  }

  function reset() {
    request.clear()
    setTouched(() => ({}))
  }

  async function save() {
    const wrong = await ask('save', { table, ...send(edits) })
    if (wrong) throw new Error(t('wrong', { field: t(wrong.field), problem: wrong.problem }))
    await reload()
    forget(edit => edits.includes(edit)) // what was typed meanwhile is still unsaved
  }

  return { request, edits, value, set, bind, forget, reset, save: () => request.run(save) }
}

export function Form({ form, label, children }) {
  const { request } = form
  const disabled = !form.edits.length

  function onSubmit(event) {
    event.preventDefault()
    form.save()
  }

  const saved = disabled ? request.done && t('saved') : h(Badge, { state: 'warning' }, t('unsaved'))
  return h('form', { className: 'or-form', 'aria-label': label, onSubmit },
    children,
    div('or-field or-wide',
      h(Problem, { text: request.error }),
      div('or-line',
        h('span', { className: 'or-quiet or-grow', role: 'status' }, saved),
        h(Button, { disabled, onClick: form.reset }, t('cancel')),
        h(Button, { disabled, look: 'primary', type: 'submit' }, t('save')))))
}

/** `choices` are pairs of value and text. A saved value stays in the list even if it is gone. */
export function Select({ choices, ...props }) {
  const known = choices.some(([value]) => value === props.value)
  const gone = known ? [] : [[props.value, t('unavailable', { model: props.value })]]
  return div('or-select',
    h('select', props,
      [...choices, ...gone].map(([value, text]) => h('option', { key: value, value }, text))),
    h(Icon, { name: 'down' }))
}

export function Field({ label, hint, wide, ...input }) {
  const id = useId()
  return div(wide ? 'or-field or-wide' : 'or-field',
    h('label', { htmlFor: id }, label),
    input.choices
      ? h(Select, { id, ...input })
      : h('input', { id, autoComplete: 'off', spellCheck: false, ...input }),
    hint && small('or-quiet', hint))
}

export const Group = ({ label, children }) =>
  h('fieldset', { className: 'or-field or-wide' }, h('legend', null, label), children)
