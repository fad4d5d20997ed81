// A role's ordered list of fallback models.
import { useRef, useState } from 'react'
import { Button, clipped, div, h, IconButton, span } from './elements.js'
import { shortModel } from './format.js'
import { Group, Select } from './forms.js'
import { t } from './host.js'

export function Fallbacks({ form, models }) {
  const [adding, setAdding] = useState(null) // the model that is chosen but not yet added
  const actions = useRef()
  const own = form.value('fallbacks') // null leaves it to the defaults
  const chain = own ?? []
  const unused = models.filter(([name]) => !chain.includes(name))
  const set = value => form.set(['fallbacks'], value)

  /** For the buttons that vanish when they are pressed. */
  function finish(value) {
    if (value) set(value)
    setAdding(null)
    actions.current.querySelector('button').focus()
  }

  function row(model, n) {
    const mover = (icon, to) => h(IconButton, {
      icon,
      label: t(`move.${icon}`, { model }),
      disabled: !(to in chain),
      onClick: () => set(chain.with(n, chain[to]).with(to, model)),
    })
    const label = t('remove', { name: model })
    return h('li', { key: model, className: 'or-line' },
      span('or-quiet', n + 1),
      clipped('or-grow', shortModel(model)),
      mover('up', n - 1),
      mover('down', n + 1),
      h(IconButton, { icon: 'remove', label, onClick: () => finish(chain.toSpliced(n, 1)) }))
  }

  const choice = {
    choices: unused,
    value: adding,
    autoFocus: true,
    'aria-label': t('fallbacks.new'),
    onChange: event => setAdding(event.target.value),
  }
  const add = { disabled: !unused.length, onClick: () => setAdding(unused[0][0]) }
  const other = { look: 'plain', onClick: () => set(own ? null : []) }
  return h(Group, { label: t('fallbacks') },
    chain.length > 0
      ? h('ol', null, chain.map(row))
      : span('or-quiet', t(own ? 'fallbacks.none' : 'fallbacks.usual')),
    adding !== null && div('or-line',
      h(Select, choice),
      h(Button, { onClick: () => finish([...chain, adding]) }, t('add')),
      h(IconButton, { icon: 'remove', label: t('fallbacks.cancel'), onClick: () => finish() })),
    h('div', { className: 'or-line', ref: actions },
      h(Button, add, t('fallbacks.add')),
      h(Button, other, t(own ? 'fallbacks.reset' : 'fallbacks.clear'))))
}
