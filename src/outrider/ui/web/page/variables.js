// An outside agent's environment. The page learns the saved names, and never their values.
import { useRef } from 'react'
import { div, h, IconButton, small } from './elements.js'
import { Group } from './forms.js'
import { t } from './host.js'

const SECRET = { className: 'or-grow', type: 'password', autoComplete: 'new-password' }

export function Variables({ form, saved }) {
  const blank = useRef()
  const added = form.value('variables') ?? [] // pairs of name and value
  const typed = name => form.edits.find(({ key }) => key[0] === 'env' && key[1] === name)

  /** Emptying the box brings the saved value back; only the button beside it removes one. */
  function type(name, value) {
    if (value) form.set(['env', name], value)
    else form.forget(edit => edit === typed(name))
  }

  function remover(name, key, value) {
    function onClick() {
      blank.current.focus()
      form.set(key, value)
    }
    return h(IconButton, { icon: 'remove', label: t('remove', { name }), onClick })
  }

  const savedRow = name => h('div', { key: name, className: 'or-line' },
    h('code', { className: 'or-clip or-name' }, name),
    h('input', {
      ...SECRET,
      'aria-label': name,
      placeholder: t('env.hidden'),
      value: typed(name)?.value ?? '',
      onChange: event => type(name, event.target.value),
    }),
    remover(name, ['env', name], null))

  /** The last is blank, and typing into it adds a variable. */
  function newRow(pair, n) {
    const box = (part, label) => ({
      'aria-label': t(label),
      placeholder: t(label),
      value: pair[part],
      onChange: ({ target }) =>
        form.set(['variables'], added.toSpliced(n, 1, pair.with(part, target.value))),
    })
    const ref = n in added ? undefined : blank
    return h('div', { key: n, className: 'or-line' },
      h('input', { className: 'or-name', autoComplete: 'off', ref, ...box(0, 'env.name') }),
      h('input', { ...SECRET, ...box(1, 'env.value') }),
      n in added && remover(t('env.new'), ['variables'], added.toSpliced(n, 1)))
  }

  return h(Group, { label: t('env') },
    Object.keys(saved).filter(name => typed(name)?.value !== null).map(savedRow),
    [...added, ['', '']].map(newRow),
    div('', small('or-quiet', t('env.hint'))))
}
