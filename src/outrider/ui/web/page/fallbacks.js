// A role's ordered list of fallback models. What is shown is what Save saves.
import { useLayoutEffect, useRef } from 'react'
import { Button, div, h, IconButton, span } from './elements.js'
import { Group, Select } from './forms.js'
import { t } from './host.js'

export function Fallbacks({ form, models }) {
  const box = useRef()
  const next = useRef() // selects what the keyboard is on once the list has changed
  const own = form.value('fallbacks') // null leaves it to the defaults
  const chain = own ?? []
  const unused = models.filter(([name]) => !chain.includes(name))

  function set(value, focus) {
    next.current = focus
    form.set(['fallbacks'], value)
  }

  // A plain effect of the render before may still be due at a click, and would find no such row.
  useLayoutEffect(() => {
    if (next.current) box.current.querySelector(next.current).closest('button, select').focus()
    next.current = undefined
  })

  function row(model, n) {
    const mover = (icon, to) => h(IconButton, {
      icon,
      label: t(`move.${icon}`, { model }),
      disabled: !(to in chain),
      onClick() {
        const moved = chain.with(n, chain[to]).with(to, model)
        set(moved, `li:nth-child(${to + 1}) button .or-icon-${icon}`)
      },
    })
    const choice = {
      choices: models.filter(([name]) => name === model || !chain.includes(name)),
      value: model,
      'aria-label': t('fallbacks.one', { number: n + 1 }),
      onChange: event => set(chain.with(n, event.target.value)),
    }
    const remove = () => set(chain.toSpliced(n, 1), '.or-wrap button')
    return h('li', { key: n, className: 'or-line' },
      span('or-quiet', n + 1),
      h(Select, choice),
      mover('up', n - 1),
      mover('down', n + 1),
      h(IconButton, { icon: 'remove', label: t('remove', { name: model }), onClick: remove }))
  }

  const add = () => set([...chain, unused[0][0]], 'li:last-child select')
  const other = { look: 'plain', onClick: () => set(own ? null : []) }
  return h(Group, { label: t('fallbacks') },
    h('div', { ref: box },
      chain.length > 0
        ? h('ol', null, chain.map(row))
        : span('or-quiet', t(own ? 'fallbacks.none' : 'fallbacks.usual')),
      div('or-line or-wrap',
        h(Button, { disabled: !unused.length, onClick: add }, t('fallbacks.add')),
        h(Button, other, t(own ? 'fallbacks.reset' : 'fallbacks.clear')))))
}
