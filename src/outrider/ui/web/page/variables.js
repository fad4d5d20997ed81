// An outside agent's environment. The page learns the saved names, and never their values.
import { useRef, useState } from 'react'
import { Button, div, h, IconButton } from './elements.js'
import { Group } from './forms.js'
import { t } from './host.js'

export function Variables({ form, saved }) {
  const [typed, setTyped] = useState('')
  const adder = useRef()
  const touched = form.edits.filter(({ key }) => key[0] === 'env').map(({ key }) => key[1])
  const names = [...new Set([...Object.keys(saved), ...touched])]

  function add() {
    const name = typed.trim()
    const listed = names.includes(name) && form.value('env', name) !== null
    if (name && !listed) form.set(['env', name], '')
    setTyped('')
  }

  /** Emptying the box brings the saved value back; only the button beside it removes one. */
  function type(name, value) {
    if (value || !(name in saved)) form.set(['env', name], value)
    else form.forget(({ key }) => key[0] === 'env' && key[1] === name)
  }

  function remove(name) {
    form.set(['env', name], null)
    adder.current.focus()
  }

  const row = name => h('div', { key: name, className: 'or-line' },
    h('code', { className: 'or-clip or-name' }, name),
    h('input', {
      className: 'or-grow',
      type: 'password',
      autoComplete: 'new-password',
      'aria-label': name,
      autoFocus: !(name in saved),
      placeholder: name in saved ? t('env.hidden') : '',
      value: touched.includes(name) ? form.value('env', name) : '',
      onChange: event => type(name, event.target.value),
    }),
    h(IconButton, { icon: 'remove', label: t('remove', { name }), onClick: () => remove(name) }))

  const nameInput = {
    ref: adder,
    className: 'or-grow',
    'aria-label': t('env.name'),
    placeholder: t('env.name'),
    value: typed,
    onChange: event => setTyped(event.target.value),
    onKeyDown(event) {
      if (event.key !== 'Enter') return
      event.preventDefault() // it would save the form
      add()
    },
  }
  return h(Group, { label: t('env') },
    names.filter(name => form.value('env', name) !== null).map(row),
    div('or-line',
      h('input', nameInput),
      h(Button, { disabled: !typed.trim(), onClick: add }, t('add'))))
}
