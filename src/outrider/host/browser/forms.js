// What the two settings pages share. The sidecar validates and saves; these only collect edits.
/** Loads a page's data, and gives it with a function that loads it again. */
function usePage(load) {
  const [state, setState] = useState({})
  const reload = () => load().then(data => setState({ data }), error => setState({ error: error.message }))
  useEffect(() => void reload(), [])
  return { ...state, reload }
}

const Page = ({ title, page, children }) =>
  h('section', { className: 'or-page', 'aria-label': title },
    h('h2', null, title),
    page.data && h('p', { className: 'or-quiet' }, t('settings.file', { file: page.data.file })),
    h(Problem, { text: page.error }),
    children)

/** Only what the user touched is sent, so a hidden secret is never written back. */
function useForm(table, { name, settings }, reload) {
  const [edits, setEdits] = useState({})
  const request = useRequest()
  const value = (...key) =>
    (edits[key] ?? { value: key.reduce((inner, part) => inner?.[part], settings) }).value
  function set(key, value) {
    request.clear()
    setEdits(earlier => ({ ...earlier, [key]: { key, value } }))
  }
  return {
    request,
    value,
    set,
    edits: Object.values(edits),
    bind: (...key) => ({ value: value(...key) ?? '', onChange: event => set(key, event.target.value) }),
    reset: () => (setEdits({}), request.clear()),
    save: () => request.run(async () => {
      await ask('save', { table, name, edits: Object.values(edits) })
      await reload()
      setEdits({})
    }),
  }
}

function Form({ form, label, children }) {
  const { request } = form
  const onSubmit = event => (event.preventDefault(), form.save())
  return h('form', { className: 'or-form', 'aria-label': label, onSubmit },
    children,
    h('div', { className: 'or-wide' }, h(Problem, { text: request.error }),
      h('div', { className: 'or-line' },
        h('span', { className: 'or-quiet or-grow', role: 'status' }, request.done && t('saved')),
        h(Button, { disabled: !form.edits.length, onClick: form.reset }, t('cancel')),
        h(Button, { look: 'primary', type: 'submit', disabled: !form.edits.length }, t('save')))))
}

/** With `choices`, pairs of value and text, it is a list. A saved value stays in it even if it is gone. */
function Field({ label, hint, choices, wide, ...input }) {
  const id = useId()
  const known = choices?.some(([value]) => value === input.value)
  const options = choices && [...choices, ...(known ? [] : [[input.value, t('unavailable', { model: input.value })]])]
  return h('div', { className: `or-field${wide ? ' or-wide' : ''}` },
    h('label', { htmlFor: id }, label),
    options
      ? h('select', { id, ...input }, options.map(([value, text]) => h('option', { key: value, value }, text)))
      : h('input', { id, autoComplete: 'off', spellCheck: false, ...input }),
    hint && h('small', { className: 'or-quiet' }, hint))
}
